"""Importing the package, and finding TensorRT and CUDA or saying what is missing."""

import subprocess
import sys
import types

import pytest

import trtcompat
from tests.support import models
from trtcompat.backends.library import find_tensorrt
from trtcompat.builder import build_plan
from trtcompat.testing import simulate
from trtcompat.testing.simulation import current_machine

pytestmark = pytest.mark.simulated
MODEL = models.relu((1, 3))


@pytest.mark.slow
def test_importing_loads_no_backend():
    script = (
        "import sys, trtcompat; trtcompat.load, trtcompat.build;"
        "print({'tensorrt', 'cuda', 'pycuda', 'onnx', 'rich', 'asyncio'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"


def test_every_public_name_resolves():
    assert all(hasattr(trtcompat, name) for name in trtcompat.__all__)


@pytest.mark.parametrize(
    ("machine", "chosen"),
    [
        ({"cuda_python": "11.8"}, "cuda-python"),
        ({"cuda_python": "12"}, "cuda-python"),
        ({"cuda_python": "13"}, "cuda-python"),
        ({"cuda_python": None}, "pycuda"),
    ],
)
def test_each_cuda_library_serves(machine, chosen):
    with simulate("10.16", **machine), trtcompat.build(MODEL) as engine:
        assert engine.memory == chosen
        for n in range(4):
            assert engine.run({"x": [[n, -1, 0]]})["y"].tolist() == [[n, 0, 0]]


@pytest.mark.parametrize("memory", ["cuda-python", "pycuda"])
def test_a_second_gpu(memory):
    with simulate("11.4", devices=2):
        first, second = (trtcompat.build(MODEL, device=n, memory=memory) for n in (0, 1))
        y = second.run({"x": [[1, -1, 2]]}, on_device=True)["y"]
        assert (y.device, y.numpy().tolist()) == (1, [[1, 0, 2]])
        with pytest.raises(trtcompat.InputError, match="on GPU 1, but the engine is on GPU 0"):
            first.run({"x": y})


@pytest.mark.parametrize("name", ["tensorrt_rtx", "tensorrt_lean"])
def test_the_other_modules_are_found_or_chosen(name, monkeypatch):
    with simulate("10.16") as other, simulate("11.4") as trt:
        sys.modules[name] = other
        assert (find_tensorrt().module, find_tensorrt(name).module) == (trt, other)
        with monkeypatch.context() as patch:
            patch.setenv("TRTCOMPAT_TENSORRT", name)
            assert find_tensorrt().module is other
        sys.modules["tensorrt"] = types.ModuleType("tensorrt")  # a project's own folder
        assert find_tensorrt().module is other


def test_no_tensorrt():
    with simulate("11.4"):
        sys.modules["tensorrt"] = None
        with pytest.raises(trtcompat.SetupError, match=r'pip install "trtcompat\[tensorrt\]"'):
            trtcompat.build(MODEL)


def test_a_broken_tensorrt_is_not_passed_over(tmp_path, monkeypatch):
    (tmp_path / "tensorrt.py").write_text("raise ImportError('libnvinfer.so.10 is missing')")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "tensorrt", raising=False)
    with pytest.raises(trtcompat.SetupError, match=r"installed but cannot be imported: libnvinfer"):
        find_tensorrt()


def test_no_provider():
    missing = pytest.raises(trtcompat.SetupError, match=r"(?s)\[cuda13\].*\[pycuda\]")
    with simulate("11.4", cuda_python=None, pycuda=False), missing:
        trtcompat.build(MODEL)


@pytest.mark.parametrize("memory", ["cuda-python", "pycuda"])
def test_no_driver(memory):
    with simulate("11.4"):
        current_machine().fail_next("cuInit", status="NO_DEVICE")
        with pytest.raises(trtcompat.SetupError, match="Install the NVIDIA driver"):
            trtcompat.build(MODEL, memory=memory)


@pytest.mark.parametrize(("version", "api"), [("8.4", "tensors"), ("10.0", "bindings")])
def test_an_api_that_the_version_lacks(version, api):
    with simulate(version), pytest.raises(trtcompat.SetupError, match=f"has no {api} API"):
        trtcompat.build(MODEL, api=api)


@pytest.mark.parametrize(
    ("built", "loaded"), [("8.4", "8.5"), ("8.5", "10.16"), ("10.16", "11.4"), ("11.4", "8.5")]
)
def test_a_plan_from_another_version(built, loaded):
    with simulate(built):
        plan = bytes(build_plan(find_tensorrt(), MODEL))
    refused = pytest.raises(trtcompat.PlanError, match=r"another TensorRT version.*must be rebuilt")
    with simulate(loaded), refused:
        trtcompat.load(plan)
