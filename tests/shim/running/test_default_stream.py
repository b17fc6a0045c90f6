import ctypes
import sys
from types import SimpleNamespace

import numpy as np
import pytest

from tests.shim.running import engines
from trtcompat.cuda.cuda_python import import_driver
from trtcompat.shim.cuda import default_stream

pytestmark = pytest.mark.versions("11.4")


@pytest.fixture
def hide(trt8, monkeypatch):
    """Returns a function that takes cuda-python from the shim, and pycuda too if asked."""

    def missing():
        raise ImportError("No module named 'cuda'")

    def hide(pycuda):
        monkeypatch.setattr(default_stream, "import_driver", missing)
        if pycuda:
            monkeypatch.delitem(sys.modules, "pycuda.driver")

    engines.driver()
    return hide


@pytest.fixture
def libcuda(trt8, monkeypatch, pytestconfig):
    """Without a GPU, the driver's library leads to the simulated one."""
    synchronize = import_driver().cuStreamSynchronize
    library = SimpleNamespace(cuStreamSynchronize=lambda stream: int(synchronize(stream or 0)[0]))
    if not pytestconfig.getoption("gpu"):
        monkeypatch.setattr(ctypes, "CDLL", lambda name: library)
    return library


@pytest.mark.usefixtures("libcuda")
@pytest.mark.parametrize("through", ["cuda-python", "pycuda", "ctypes"])
def test_queued_work_is_waited_for(hide, through):
    cuda = engines.driver()
    source = cuda.to_device(np.ones(4, np.float32))
    target = cuda.pagelocked_zeros(4, np.float32)
    cuda.memcpy_dtoh_async(target, source)
    if through != "cuda-python":
        hide(pycuda=through == "ctypes")
    default_stream.synchronize()
    assert target.tolist() == [1, 1, 1, 1]


@pytest.mark.simulated
def test_a_failed_wait_raises(hide, libcuda):
    libcuda.cuStreamSynchronize = lambda stream: 700
    hide(pycuda=True)
    with pytest.raises(RuntimeError, match="CUDA error 700"):
        default_stream.synchronize()
