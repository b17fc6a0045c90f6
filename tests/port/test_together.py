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
#: A build inside an expression needs a helper.
NESTED = BUILDER.replace("return builder.", "return path and builder.")


def program(package=""):
    folder = package.replace(".", "/")
    files = {f"{folder}build.py": NESTED, f"{folder}runner.py": RUNNER}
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


def test_profile_chosen_in_another_file_holds_the_indices(project):
    main = "import runner\ncontext.set_optimization_profile_async(1, stream)\n"
    made = project({"runner.py": RUNNER, "main.py": main})
    assert ("runner.py", "TRT202", "shim") in made.findings()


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


def test_port_to_10_can_go_on_to_11(project):
    half = NESTED.replace("config.max_", "config.set_flag(trt.BuilderFlag.FP16); config.max_")
    made = project({**program(), "build.py": half})
    expected = made.keeps_result()
    assert made.keeps_result("--target 11 .", old="10.16", new="11.4") == expected
    assert "trtcompat.precision.build_engine" in made["build.py"]
    assert "trt_helpers" not in made["build.py"]


SCRIPT = (
    "from tests.port.support import make_plan\nimport tensorrt as trt\n"
    "engine = trt.Runtime(trt.Logger()).deserialize_cuda_engine(make_plan())\n"
    "result = engine.get_binding_index('y')\nprint(result)\n"
)
PACKAGE = {"setup.py": "", "p/__init__.py": ""}


@pytest.mark.parametrize(
    ("scripts", "others", "home"),
    [
        (["one/a.py", "two/deep/b.py"], {}, "trt_helpers.py"),
        (["demos/1/a.py", "demos/2/b.py"], {}, "demos/trt_helpers.py"),
        (["a.py", "it's \xe9/b.py", "it's \xe9/c.py"], {}, "trt_helpers.py"),
        (
            ["a.py", "it's \xe9/b.py"],
            {"it's \xe9/__init__.py": "", "setup.py": ""},
            "it's \xe9/trt_helpers.py",
        ),
        (["p/a.py", "p/b.py"], PACKAGE, "p/trt_helpers.py"),
        (["tools/a.py", "tools/b.py"], {**PACKAGE, "p/lib.py": LOOKS_UP}, "p/trt_helpers.py"),
    ],
)
def test_scripts_in_any_folders_share_one_module(project, scripts, others, home):
    made = project({**dict.fromkeys(scripts, SCRIPT), **others})
    assert made.port() == 0
    assert [name for name, code in made.code.items() if "def " in code and "names" in code] == [
        home
    ]
    assert [made.run("11.4", script) for script in scripts] == [1] * len(scripts)
    project({"later/c.py": SCRIPT})
    assert made.port("later/c.py") == 0
    assert (made.count("tensor_index(engine, name)"), made.run("11.4", "later/c.py")) == (1, 1)


@pytest.mark.parametrize(
    "others",
    [
        {"one/Dockerfile": ""},
        {"one/trt_helpers.py": "mine = 1"},
        {"setup.py": "", "one/__init__.py": "", "two/__init__.py": ""},
    ],
)
def test_script_that_cannot_count_on_the_module_keeps_its_own_helpers(project, others):
    made = project({"one/a.py": SCRIPT, "two/b.py": SCRIPT, **others})
    made.port()
    assert (made.count("def _tensor_index"), made.count("sys.path")) == (2, 0)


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


def test_pin_holds_for_a_related_file_in_a_nested_project(project):
    main = TRT + "import a_demo.run\nnetwork.add_shape(x)\n"
    nested = {"a_demo/setup.py": "", "a_demo/run.py": TRT}
    made = project({"requirements.txt": "tensorrt==8.6.1", "main.py": main, **nested})
    assert made.findings() == [("main.py", "TRT204", "port")]


def test_helpers_of_a_newer_format_are_left_alone(project):
    made = project({"a.py": LOOKS_UP, "b.py": LOOKS_UP})
    made.port()
    assert made["trt_helpers.py"].splitlines()[0].endswith('(format 1)."""')
    newer = made["trt_helpers.py"].replace("format 1", "format 2")
    project({"trt_helpers.py": newer, "c.py": RUNNER, "d.py": LOOKS_UP})
    made.port()
    assert made["trt_helpers.py"] == newer
    assert "trt_helpers_.bind_and_enqueue" in made["c.py"]
