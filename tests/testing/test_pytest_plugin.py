"""The plugin, in pytest processes of their own."""

import os
import subprocess
import sys

import pytest

from trtcompat.testing.hardware import why_no_gpu

pytestmark = pytest.mark.simulated

MARKED = """
import importlib.util
import pytest

@pytest.mark.needs_gpu
def test_gpu(): pass

@pytest.mark.needs_tensorrt("BuilderFlag.FP16")
def test_fp16(): pass

@pytest.mark.needs_tensorrt("strongly_typed", "Builder")
def test_strongly_typed(): pass
"""


@pytest.fixture
def run_pytest(tmp_path):
    def run(*options, status=0, **files):
        for name, text in {"pytest.ini": "[pytest]", **files}.items():
            (tmp_path / (name if "." in name else f"{name}.py")).write_text(text)
        plugin = "-p", "trtcompat.testing.pytest_plugin"
        done = subprocess.run(
            [sys.executable, "-m", "pytest", "-v", "--strict-markers", *plugin, *options],
            cwd=tmp_path,
            env={**os.environ, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"},
            capture_output=True,
            text=True,
        )
        assert done.returncode == status, done.stdout + done.stderr
        return done.stdout + done.stderr

    return run


def test_it_does_nothing_until_asked(run_pytest):
    nothing_imported = """
import sys
def test_clean():
    assert not {"numpy", "onnx", "tensorrt", "cuda", "nox", "rich"} & set(sys.modules)
"""
    said = run_pytest(test_marked=MARKED, test_clean=nothing_imported)
    assert "4 passed" in said
    assert "trtcompat:" not in said


def test_a_simulation_starts_before_conftest_and_is_named_at_the_end(run_pytest):
    conftest = """
import importlib.util
import tensorrt
from cuda import cudart
assert tensorrt.__version__.startswith("8.6")
assert not importlib.util.find_spec("pycuda")
"""
    options = "--trtcompat=8.6", "--trtcompat-provider=cuda11"
    said = run_pytest(*options, conftest=conftest, test_marked=MARKED)
    assert "test_fp16 PASSED" in said
    assert "1 passed, 2 skipped" in said
    assert "ran on simulated TensorRT 8.6" in said


def test_the_shim_covers_the_project_and_brings_names_back(run_pytest):
    old = """
import tensorrt
def test_version():
    assert tensorrt.__version__.startswith("8.")
"""
    said = run_pytest("--trtcompat=11.4", "--trtcompat-shim=8", test_marked=MARKED, test_old=old)
    assert "3 passed, 1 skipped" in said
    assert "under the shim for 8" in said


def test_a_misspelt_capability_is_an_error_and_not_a_skip(run_pytest):
    said = run_pytest("--trtcompat=11.4", status=1, test_marked=MARKED.replace("FP16", "FP61"))
    assert "No TensorRT has 'BuilderFlag.FP61'" in said


@pytest.mark.parametrize(
    ("option", "cause"),
    [
        ("--trtcompat-provider=pycuda", "needs a simulated version"),
        ("--trtcompat-package=old", "needs --trtcompat-shim"),
        ("--trtcompat-shim=eight", "'eight'"),
        ("--trtcompat=real", "no GPU"),
    ],
)
def test_what_cannot_be_done_is_a_usage_error(run_pytest, option, cause):
    if cause == "no GPU" and not why_no_gpu():
        pytest.skip("this machine has a GPU")
    assert cause in run_pytest(option, status=pytest.ExitCode.USAGE_ERROR, test_marked=MARKED)
