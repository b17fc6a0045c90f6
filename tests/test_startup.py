import os
import subprocess
import sys

import pytest

from trtcompat import startup

pytestmark = [pytest.mark.slow, pytest.mark.simulated]

STEPS = """
import sys, types
def note(word):
    print(word)
def stand_in():
    sys.modules["tensorrt"] = types.SimpleNamespace(name="stand-in", __spec__=None)
def fail():
    raise ValueError("bad step")
"""


@pytest.fixture
def child(tmp_path, monkeypatch):
    (tmp_path / "steps.py").write_text(STEPS)
    (tmp_path / "pycuda.py").write_text("name = 'real'")
    path = [str(tmp_path), *filter(None, [os.environ.get("PYTHONPATH")])]
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join(path))

    def child(code, *steps):
        added = startup.environment(startup.Step("steps", name, rest) for name, *rest in steps)
        options = {"env": {**os.environ, **added}, "capture_output": True, "text": True}
        done = subprocess.run([sys.executable, "-c", code], **options)
        assert done.stderr == ""
        return done.stdout.split()

    return child


def test_steps_are_taken_once_and_in_order_at_the_first_import(child):
    code = "print('before'); import pycuda; print(pycuda.name); import pycuda"
    assert child(code, ("note", "a"), ("note", "b")) == ["before", "a", "b", "real"]


def test_a_process_without_tensorrt_loads_nothing(child):
    code = "import sys; print('numpy' in sys.modules, any('startup' in p for p in sys.path))"
    assert child(code, ("note", "a")) == ["False", "False"]


@pytest.mark.parametrize(
    "probe", ["", "import importlib.util as u; assert u.find_spec('tensorrt')"]
)
def test_a_step_may_supply_the_module(child, probe):
    assert child(f"{probe}\nimport tensorrt; print(tensorrt.name)", ("stand_in",)) == ["stand-in"]


def test_a_failed_step_fails_every_import(child):
    code = "for _ in 'ab':\n  try:\n    import pycuda\n  except ValueError:\n    print('refused')"
    assert child(code, ("fail",)) == ["refused", "refused"]


def test_the_environments_own_sitecustomize_still_runs(child, tmp_path):
    (tmp_path / "sitecustomize.py").write_text("print('own')")
    assert child("pass") == ["own"]
