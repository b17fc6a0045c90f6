import importlib.util
import subprocess
import sys

import pytest

import trtcompat
from tests.shim.running import engines
from tests.support import models
from trtcompat.catalog.releases import api_of
from trtcompat.errors import InputError
from trtcompat.shim.importing import ImportHook
from trtcompat.shim.patching import Patcher


def snapshot(trt):
    classes = {name: dict(vars(cls)) for name, cls in vars(trt).items() if isinstance(cls, type)}
    members = {name: [*getattr(trt, name).__members__] for name in ("BuilderFlag", "DataType")}
    names = {**vars(trt), "nptype": None}  # mended on any version where NumPy broke it
    return type(trt), names, classes, members


@pytest.mark.simulated
@pytest.mark.versions("8.4", "8.6", "10.16", "11.4")
def test_a_tensorrt_that_has_the_api_is_left_alone(trt, written_for):
    before = snapshot(trt)
    written_for(api_of(trt.__version__))
    assert snapshot(trt) == before


@pytest.mark.versions("8.4", "10.16", "11.4")
def test_uninstall_undoes_every_install(trt, written_for):
    before, finders = snapshot(trt), list(sys.meta_path)
    for era in (10, 8, 4):
        written_for(era)
    assert snapshot(trt) != before
    trtcompat.uninstall()
    assert (snapshot(trt), sys.meta_path) == (before, finders)
    assert "tensorrt.parsers" not in sys.modules


@pytest.mark.parametrize("era", [4, 8, 10])
@pytest.mark.versions("8.4", "11.4")
def test_installing_twice_changes_nothing_more(trt, written_for, era):
    once = snapshot(written_for(era))
    assert snapshot(written_for(era)) == once


def test_the_uniform_interface_does_not_see_the_shim(trt, written_for):
    def describe():
        engine = trtcompat.build(models.subtract())
        return engine.inputs, engine.outputs

    before = describe()
    written_for(7)
    assert describe() == before


@pytest.mark.versions("11.4")
@pytest.mark.usefixtures("without_bindings")
def test_an_engine_keeps_the_era_of_the_code_that_loaded_it(trt8):
    plan = engines.plan_of(trt8, models.relu(), (1, 2), (3, 4))
    modern = {"__name__": "modern", "__file__": "/lib/site-packages/modern.py", "plan": plan}
    modern["runtime"] = trt8.Runtime(trt8.Logger())
    assert list(eval("runtime.deserialize_cuda_engine(plan)", modern)) == ["x", "y"]
    assert len(list(engines.load(trt8, plan))) == 4


@pytest.mark.parametrize("version", [2, 12, 8.5, "eight", "8.x", "", True])
def test_an_unknown_version_is_refused(version):
    with pytest.raises(InputError, match="major version from 3 to 11"):
        trtcompat.install(version)


def test_a_distribution_name_is_refused():
    with pytest.raises(InputError, match="import name"):
        trtcompat.install(8, packages=["torch-tensorrt"])


def python(code):
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)


@pytest.mark.slow
def test_install_imports_neither_tensorrt_nor_cuda():
    code = "import sys, trtcompat; trtcompat.install(8); print(*sys.modules)"
    loaded = {name.split(".")[0] for name in python(code).stdout.split()}
    assert not loaded & {"tensorrt", "tensorrt_rtx", "cuda", "pycuda", "onnx"}


@pytest.mark.real_builder
@pytest.mark.parametrize("first", ["pass", "import tensorrt_rtx"])
def test_import_tensorrt_gives_rtx_and_says_so(first):
    done = python(
        f"{first}; import trtcompat; trtcompat.install(8); import tensorrt, tensorrt_rtx;"
        "print(tensorrt is tensorrt_rtx, hasattr(tensorrt.ICudaEngine, 'num_bindings'))"
    )
    assert done.stdout == "True True\n"
    assert done.stderr.count("`import tensorrt` gives tensorrt_rtx 1.") == 1


def test_two_import_hooks_do_not_ask_each_other_for_ever(monkeypatch):
    monkeypatch.delitem(sys.modules, "colorsys", raising=False)
    patcher, acted = Patcher(), []
    try:
        for hook in ImportHook(patcher), ImportHook(patcher):
            hook.after_import("colorsys", acted.append)
            hook.after_import("no_such_module", acted.append)
        assert importlib.util.find_spec("no_such_module") is None
        assert [importlib.import_module("colorsys")] * 2 == acted
    finally:
        patcher.undo()
