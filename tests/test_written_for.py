import json

import pytest

from trtcompat import written_for
from trtcompat.catalog import releases
from trtcompat.errors import InputError

FIRST, LAST = min(releases.MAJORS), releases.NEWEST

LOAD = "import tensorrt as trt\nengine = trt.Runtime(trt.Logger()).deserialize_cuda_engine(b'')\n"
BINDINGS = LOAD + "engine.create_execution_context().execute_async_v2([], 0)\n"
NAMED = LOAD + "engine.create_execution_context().execute_async_v3(0)\n"
BUILD = """import tensorrt as trt
builder = trt.Builder(logger)
network, config = builder.create_network(%s), builder.create_builder_config()
trt.OnnxParser(network, logger).parse(model)
builder.build_serialized_network(network, config)
"""
FLAGGED = BUILD % "1 << int(trt.NetworkDefinitionCreationFlag.EXPLICIT_BATCH)"


@pytest.fixture
def decide(tmp_path):
    """Write a project, and decide for its main.py."""

    def decide(main, others=(), given=None, start="main.py"):
        for name, text in {"main.py": main, ".git/HEAD": "", **dict(others)}.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return written_for.decide(tmp_path / start, given)

    return decide


@pytest.mark.parametrize(
    ("source", "major", "oldest", "newest"),
    [
        (LOAD + "trt.infer.ConsoleLogger()", 4, FIRST, 4),
        ("from tensorrt.parsers import onnxparser", 4, FIRST, 4),
        (LOAD + "engine.destroy()", 7, 5, 7),
        (LOAD + "b = trt.Builder(logger)\nb.fp16_mode = True", 7, 5, 7),
        (BINDINGS, 8, 6, 8),
        ("def size(model): return model.get_binding_shape(0)", 8, FIRST, 8),
        (FLAGGED, 8, 8, 10),
        (BUILD % "1", 8, 8, LAST),
        (BUILD % "", 10, 10, LAST),
        (BUILD % "0", 10, 10, LAST),
        (NAMED, 10, 8, LAST),
        (FLAGGED + NAMED, 10, 8, 10),
        (NAMED + "trt.int64", 10, 10, LAST),
        (NAMED + "network.add_plugin(trt.int64)", 10, 10, LAST),
        (BINDINGS + "trt.int64", 8, 8, 10),
        (LOAD, 8, 5, LAST),
        ("import tensorrt_rtx as trt", 10, 10, LAST),
        ("print 'tensorrt'", 8, FIRST, LAST),
        (NAMED + "# engine.num_bindings\n'engine.num_bindings'", 10, 8, LAST),
        (NAMED + "settings.max_workspace_size = 1", 10, 8, LAST),
        ("from tensorflow.contrib import tensorrt as trt\ntrt.utils", 8, FIRST, LAST),
    ],
    ids=lambda value: value.splitlines()[-1] if isinstance(value, str) else None,
)
def test_code_gives_a_range(decide, source, major, oldest, newest):
    assert decide(source)[:3] == (major, oldest, newest)


@pytest.mark.parametrize(
    ("branches", "major"),
    [
        ("if int(trt.__version__.split('.')[0]) < 10:\n    engine.num_bindings", 10),
        ("old = hasattr(engine, 'num_bindings')\nn = engine.num_bindings if old else 0", 10),
        ("def f():\n  if trt.__version__ >= '8.5':\n    return 1\n  engine.num_bindings", 8),
        ("if FLAG:\n    engine.num_io_tensors\nelse:\n    engine.num_bindings", 8),
        ("try:\n    engine.num_bindings\nexcept AttributeError:\n    pass", 8),
    ],
)
def test_a_name_behind_a_version_test_sets_no_limit(decide, branches, major):
    assert decide(NAMED + branches)[:3] == (major, 8, LAST)


def test_a_wrappers_own_names_set_no_limit(decide):
    wrapper = NAMED + "class Wrapper:\n    def get_binding_shape(self, i): ...\n"
    assert decide("model.get_binding_shape(0)", {"wrapper.py": wrapper}).newest == LAST


def test_another_file_decides_and_is_named(decide):
    found = decide(NAMED, {"tools/build.py": FLAGGED + "config.max_workspace_size = 1"})
    assert found[:3] == (8, 8, 8)
    assert "tools/build.py" in found.reason


def test_a_notebook_is_evidence(decide):
    cells = [{"cell_type": "code", "source": ["!pip list\n", BINDINGS]}]
    assert decide(LOAD, {"a.ipynb": json.dumps({"cells": cells})}).newest == 8


@pytest.mark.parametrize(
    "folder", ["env/lib/site-packages", ".cache", "vendored"], ids=["installed", "hidden", "nested"]
)
def test_other_peoples_code_is_no_evidence(decide, folder):
    assert decide(NAMED, {f"{folder}/old.py": BINDINGS, "vendored/setup.py": ""}).newest == LAST


def test_scripts_for_two_versions_each_get_their_own(decide):
    others = {"new.py": "import helper", "helper.py": NAMED + "trt.int64"}
    assert decide(BINDINGS, others).major == 8
    assert decide(BINDINGS, others, start="new.py").oldest == 10


def test_an_old_runner_does_not_settle_the_widths_of_a_new_one(decide):
    assert decide(NAMED, {"infer_8.py": BINDINGS}).predates(10) is None


def test_a_large_project_is_read_to_its_last_file(decide):
    many = {f"m{number:03}.py": NAMED for number in range(120)}
    assert decide(NAMED, {**many, "z.py": LOAD + "engine.num_bindings"}).newest == 8


def test_a_script_in_a_home_folder_stands_alone(decide, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    assert decide(NAMED, {"old.py": LOAD + "engine.num_bindings"}).newest == LAST


def test_requirements_mark_a_project_that_has_no_other_mark(tmp_path):
    (tmp_path / "src").mkdir()
    (tmp_path / "src/main.py").write_text(NAMED)
    (tmp_path / "requirements.txt").write_text("tensorrt==8.6.1")
    assert str(written_for.decide(tmp_path / "src/main.py")) == "8.6.1"


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("requirements.txt", "numpy\ntensorrt==8.6.1  # 10 fails", (8, 8, "8.6.1")),
        ("requirements.txt", "\ufefftensorrt == 8.6.1\r\n", (8, 8, "8.6.1")),
        ("requirements.txt", "tensorrt==8.6.1\r\n".encode("utf-16"), (8, 8, "8.6.1")),
        ("requirements.txt", "tensorrt==9.1.0.post12.dev4", (9, 9, "9.1.0")),
        ("requirements/gpu.in", "nvidia-tensorrt>=8.5,<9; os_name == 'posix'", (8, 8, None)),
        ("requirements.txt", "./tensorrt-8.6.1-cp310-none-linux_x86_64.whl", (8, 8, "8.6.1")),
        ("requirements-dev.txt", "tensorrt_cu12~=10.3", (10, 10, None)),
        ("requirements.txt", "tensorrt>=8.5,<10", (8, 8, None)),
        ("requirements.txt", "tensorrt>=10.0", (10, LAST, None)),
        ("requirements.txt", "# tensorrt==8.6.1\ntorch-tensorrt==8.1\ntensorrt", (8, LAST, None)),
        ("pyproject.toml", '[project]\ndependencies = ["tensorrt==10.*"]', (10, 10, None)),
        ("pyproject.toml", '[tool.poetry.dependencies]\ntensorrt = "^8.6"', (8, 8, None)),
        ("pyproject.toml", 'tensorrt = {version = "8.6.1", optional = true}', (8, 8, "8.6.1")),
        ("requirements.txt", "# pinned\rtensorrt==8.6.1\r", (8, 8, "8.6.1")),
        ("uv.lock", 'name = "tensorrt-cu12"\nversion = "10.3.0"\n', (10, 10, "10.3.0")),
        ("poetry.lock", '[package.extras]\ngpu = ["tensorrt (==8.6.1)"]', (8, LAST, None)),
        ("Dockerfile", "RUN apt install libnvinfer8=8.5.3-1+cuda11.8", (8, 8, "8.5.3")),
        ("Dockerfile", "ADD TensorRT-8.6.1.6.Linux.x86_64-gnu.tar.gz /opt", (8, 8, "8.6.1.6")),
        ("setup.py", "setup(install_requires=['tensorrt>=10,<11'])", (10, 10, None)),
        ("environment.yml", "dependencies:\n  - tensorrt=8.5.3", (8, 8, "8.5.3")),
        ("Dockerfile", "FROM nvcr.io/nvidia/tensorrt:24.04-py3", (8, 8, None)),
        (
            "docker/a.Dockerfile",
            "ARG V=24.05\nFROM nvcr.io/nvidia/pytorch:${V}-py3",
            (10, 10, None),
        ),
        ("Dockerfile.jetson", "FROM nvcr.io/nvidia/l4t-jetpack:r35.4.1 AS base", (8, 8, None)),
        ("Dockerfile", "FROM dustynv/l4t-pytorch:r36.4.0", (10, 10, None)),
        ("Dockerfile", "FROM nvcr.io/nvidia/l4t-tensorrt:r8.5.2-runtime", (8, 8, None)),
        ("Dockerfile", "FROM nvcr.io/nvidia/tensorrt:39.01-py3", (10, LAST, None)),
        ("Dockerfile", "FROM python:3.10\nRUN pip install tensorrt==10.3.0", (10, 10, "10.3.0")),
    ],
)
def test_pins(decide, name, text, expected):
    assert decide(NAMED, {name: text})[1:4] == expected


def test_pins_that_differ_leave_it_open(decide):
    pins = {"requirements.txt": "tensorrt==10.3", "Dockerfile": "FROM dustynv/l4t-ml:r35.4.1"}
    assert decide(NAMED, pins).predates(10) is None


def test_a_pin_outranks_a_leftover_script_but_not_code_that_it_cannot_run(decide):
    others = {"requirements.txt": "tensorrt==10.3.0", "old.py": BINDINGS}
    assert str(decide(NAMED, others)) == "10.3.0"
    assert str(decide(NAMED, others, start="old.py")) == "8"


def test_a_pin_settles_a_folder_whose_scripts_disagree(decide):
    others = {"requirements.txt": "tensorrt==10.3.0", "old.py": BINDINGS}
    assert str(decide(NAMED + "trt.int64", others, start=".")) == "10.3.0"


def test_a_misspelt_setting_is_not_passed_over(decide):
    with pytest.raises(InputError, match=r"'written_for'\. Spell it written-for"):
        decide(LOAD, {"pyproject.toml": "[tool.trtcompat]\nwritten_for = 8"})


def test_a_stale_pin_is_passed_over(decide):
    assert decide(NAMED + "trt.int64", {"requirements.txt": "tensorrt==8.6.1"}).oldest == 10


def test_the_order_of_evidence(decide):
    others = {"requirements.txt": "tensorrt==10.3.0"}
    assert "`tensorrt==10.3.0` in requirements.txt" in decide(NAMED, others).reason
    assert str(decide("import trtcompat\ntrtcompat.install(written_for=7)\n" + NAMED)) == "7"
    others["pyproject.toml"] = '[tool.trtcompat]\nwritten-for = "8.5"'
    assert str(decide(NAMED, others)) == "8.5.0"
    assert str(decide(NAMED, others, given="9")) == "9"


@pytest.mark.parametrize("value", ["8.2", '"eight"', "99", "true"])
def test_a_bad_setting_names_its_file(decide, value):
    with pytest.raises(InputError, match=r"pyproject\.toml.*as a string"):
        decide(LOAD, {"pyproject.toml": f"[tool.trtcompat]\nwritten-for = {value}"})


@pytest.mark.parametrize(
    ("source", "program", "installed", "expected"),
    [
        (BINDINGS, "8.2", 11, "8.2.0"),
        (BINDINGS, "10", 11, "8"),
        (BINDINGS, "10", 8, "None"),
        (NAMED, "8", 11, "None"),
        (NAMED + "if trt.__version__ < '10':\n    engine.num_bindings", "8", 11, "None"),
        (NAMED + "trt.int64, trt.BuilderFlag.FP16", "8", 11, "10"),
        (NAMED + "trt.int64, trt.BuilderFlag.FP16", "8", 10, "None"),
        (NAMED + "hasattr(trt.BuilderFlag, 'FP16') and trt.BuilderFlag.FP16", "8", 11, "None"),
        (NAMED + "hasattr(engine, 'num_bindings') and engine.num_bindings", "8", 11, "None"),
        (BINDINGS + "hasattr(engine, 'has_implicit_batch_dimension')", "10", 11, "8"),
    ],
)
def test_a_library_is_left_alone_if_it_knows_the_installed_version(
    tmp_path, source, program, installed, expected
):
    (tmp_path / "library.py").write_text(source)
    found = written_for.decide_library(tmp_path, written_for.Decision.parse(program), installed)
    assert str(found) == expected
