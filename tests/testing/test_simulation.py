"""Entering and leaving a simulation, and the modules that it offers."""

import importlib
import importlib.util
import inspect
import sys
import types

import pytest

from trtcompat.errors import TrtCompatError
from trtcompat.testing import simulate, surfaces

pytestmark = pytest.mark.simulated
DUNDERS = {"__len__", "__getitem__", "__setitem__", "__iter__", "__enter__", "__exit__", "__del__"}


def public(thing):
    return [name for name in dir(thing) if not name.startswith("_") or name in DUNDERS]


def importable(name):
    try:
        importlib.import_module(name)
    except ImportError:
        return False
    return importlib.util.find_spec(name) is not None


@pytest.mark.parametrize("version", surfaces.VERSIONS)
def test_a_version_has_exactly_the_real_names_and_values(version):
    surface = surfaces.load(version)
    with simulate(version) as trt:
        assert trt.__version__ == surface.version
        assert [
            name for name in public(trt) if name not in ("plugin", "tensorrt")
        ] == surface.module
        assert {name: public(getattr(trt, name)) for name in surface.classes} == surface.classes
        for name, values in surface.enums.items():
            members = eval(name, vars(trt).copy()).__members__
            assert {member: int(value) for member, value in members.items()} == values


@pytest.mark.parametrize("version", ["8.5", "8.6", "11.4"])
def test_the_inner_modules_are_where_the_wheels_have_them(version):
    with simulate(version) as trt:
        assert trt.tensorrt.DataType is trt.DataType
        assert importable("tensorrt.tensorrt") == (version == "8.5")
        assert importable("tensorrt.plugin") == (version == "11.4")


def test_a_plugin_in_python_is_not_simulated():
    with simulate("11.4") as trt, pytest.raises(NotImplementedError, match="not simulated"):
        trt.plugin.register("mine::add")


def test_it_says_that_it_is_simulated(capsys):
    with simulate("8.6"):
        assert "TensorRT 8.6 is simulated" in capsys.readouterr().err


def test_real_modules_are_hidden_and_come_back_after_an_error(monkeypatch):
    names = ("tensorrt", "tensorrt_rtx", "pycuda.driver", "cuda.bindings")
    real = {name: types.ModuleType(name) for name in names}
    for name, module in real.items():
        monkeypatch.setitem(sys.modules, name, module)

    def fail_inside():
        with simulate("11.4") as trt:
            assert importlib.import_module("tensorrt") is trt
            assert not importable("tensorrt_rtx")
            assert importable("pycuda.autoinit")
            raise KeyError

    with pytest.raises(KeyError):
        fail_inside()
    assert {name: sys.modules[name] for name in names} == real
    assert "pycuda.autoinit" not in sys.modules


def test_simulations_nest_and_share_no_class():
    with simulate("8.5") as outer:
        outer.ICudaEngine.patched = outer.DataType.PATCHED = True
        with simulate("8.5") as inner:
            assert not hasattr(inner.ICudaEngine, "patched")
            assert not hasattr(inner.DataType, "PATCHED")
        assert sys.modules["tensorrt"] is outer


@pytest.mark.parametrize(
    ("release", "old", "new"),
    [("11.8", True, False), ("12", True, True), ("13", False, True), (None, False, False)],
)
def test_each_cuda_python_release_has_its_import_paths(release, old, new):
    with simulate("10.16", cuda_python=release, pycuda=False):
        assert importable("cuda.cuda") == importable("cuda.cudart") == old
        assert importable("cuda.bindings.driver") == importable("cuda.bindings.runtime") == new
        assert not importable("pycuda")


def test_cuda_13_changed_the_signature_of_context_creation():
    with simulate("11.4", cuda_python="13"):
        from cuda.bindings import driver

        driver.cuInit(0)
        with pytest.raises(TypeError):
            driver.cuCtxCreate(0, 0)
        assert not driver.cuCtxCreate(None, 0, 0)[0]


def test_the_machine_has_the_devices_and_memory_asked_for():
    with simulate("11.4", devices=2, device_memory=1000):
        from cuda.bindings import runtime

        assert runtime.cudaGetDeviceCount()[1] == 2
        assert not runtime.cudaMalloc(600)[0]
        assert runtime.cudaMalloc(600) == (runtime.cudaError_t.cudaErrorMemoryAllocation, None)
        runtime.cudaSetDevice(1)
        assert runtime.cudaMemGetInfo()[1:] == (1000, 1000)


@pytest.mark.parametrize(
    ("arguments", "choice"), [({"version": "9"}, "'10.16'"), ({"cuda_python": "10"}, "'11.8'")]
)
def test_an_unknown_release_is_refused_with_the_known_ones(arguments, choice):
    with pytest.raises(TrtCompatError, match=choice), simulate(**{"version": "8.5", **arguments}):
        pass


def test_a_missing_dependency_gives_the_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    with pytest.raises(TrtCompatError, match=r'pip install "trtcompat\[onnx\]"'), simulate("8.5"):
        pass


def test_a_real_name_that_is_not_simulated_says_so(trt):
    builder = trt.Builder(trt.Logger())
    for use in (
        lambda: builder.create_network(1).add_plugin_v2([], None),
        lambda: builder.gpu_allocator,
    ):
        with pytest.raises(NotImplementedError, match="is not simulated"):
            use()


def test_inspect_takes_a_simulated_package():
    with simulate("11.4"):
        for name in ("tensorrt", "cuda.bindings"):
            assert inspect.getfile(importlib.import_module(name)) == f"<simulated {name}>"
