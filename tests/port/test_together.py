"""Files that share engines, streams or helpers move together."""

import os

import pytest

from tests.port.projects import BUILDER, RUNNER, command
from tests.support import models

TRT = "import tensorrt as trt\n"
IMPLICIT = TRT + "b = trt.Builder(log)\nn = b.create_network()\nb.max_batch_size = 4\n"
MAIN = """
    import numpy as np
    from {0}build import build
    from {0}runner import infer

    result = infer(build(), np.ones((2, 3), np.float32))
"""
LOOKS_UP = TRT + "def find(engine):\n    return engine.get_binding_index('x')\n"


def program(package=""):
    folder = package.replace(".", "/")
    files = {f"{folder}build.py": BUILDER, f"{folder}runner.py": RUNNER}
    return {**files, "main.py": MAIN.format(package), "model.onnx": models.linear(2)}


@pytest.mark.parametrize(
    ("builder", "stays"),
    [
        ({"a.py": "import runner\n" + IMPLICIT}, True),
        ({"a.py": IMPLICIT + "file.write(plan)"}, True),
        ({"a.py": IMPLICIT}, False),
    ],
    ids=["imports-it", "writes-plans", "unrelated"],
)
def test_implicit_batch_holds_the_files_that_may_run_its_engines(project, builder, stays):
    made = project({"runner.py": RUNNER, **builder})
    made.port("--target 10 runner.py")
    assert ("get_binding_shape" in made["runner.py"]) == stays


def test_one_install_serves_the_files_that_import_it(project):
    made = project(
        {"a.py": IMPLICIT, "b.py": "import a\n" + LOOKS_UP, "c.py": "import b\n" + LOOKS_UP}
    )
    assert made.port() == 0
    assert made.count("trtcompat.install") == made["a.py"].count("trtcompat.install") == 1


@pytest.mark.parametrize(
    ("package", "others", "home"),
    [
        ("", {}, "trt_helpers.py"),
        ("utils.", {}, "utils/trt_helpers.py"),
        ("pkg.", {"pkg/__init__.py": "", "setup.py": ""}, "pkg/trt_helpers.py"),
        ("", {"trt_helpers.py": "mine = 1\n"}, "trt_helpers_.py"),
    ],
)
def test_helpers_stand_once(project, package, others, home):
    made = project({**program(package), **others})
    made.keeps_result()
    assert made.count("Build an engine and load it") == made[home].count("def build_and_load") == 1
    assert "def bind_and_enqueue" in made[home]


def test_files_given_one_by_one_add_to_the_same_module(project):
    made = project({**program(), "z.py": LOOKS_UP})
    expected = made.run("8.6")
    for name in ("runner.py", "z.py", "build.py"):
        assert made.port(f"--target 10 {name}") == 0
    assert made.count("\ndef ") == 3 + 3 == 3 + made["trt_helpers.py"].count("\ndef ")
    assert made.run("10.16") == expected


def test_scripts_that_cannot_import_each_other_keep_their_own_helpers(project):
    made = project({"one/a.py": LOOKS_UP, "two/b.py": LOOKS_UP})
    made.port()
    assert (list(made.code), made.count("def _tensor_index")) == (["one/a.py", "two/b.py"], 2)


def test_importers_stay_if_their_helpers_cannot_be_saved(project, monkeypatch):
    made = project({"a.py": LOOKS_UP, "b.py": LOOKS_UP})
    monkeypatch.setattr(os, "fsync", lambda _: os.stat("missing"))
    assert command("port .")[0] == 2
    assert made.code == {"a.py": LOOKS_UP, "b.py": LOOKS_UP}


@pytest.mark.parametrize(
    ("line", "given"), [("cuda.Event()", "."), ("cuda.Stream()", "runner.py build.py")]
)
def test_pycuda_stays_in_all_related_files_or_none(project, line, given):
    files = program()
    files["main.py"] += f"    import pycuda.driver as cuda\n    {line}\n"
    made = project(files)
    assert made.port(f"--target 10 --memory cuda-python {given}") == 1
    assert "cuda.mem_alloc" in made["runner.py"]


def test_pycuda_moves_through_shared_helpers(project):
    made = project(program())
    made.keeps_result("--target 10 --memory cuda-python .")
    assert made.count("pycuda") == 0
