import importlib

import pytest

import trtcompat.shim
from trtcompat.backends.library import library_of


@pytest.fixture
def written_for():
    """Installs the shim for these tests, and returns what `import tensorrt` then gives."""

    def install(era):
        trtcompat.shim.install(era)
        return importlib.import_module("tensorrt")

    yield install
    trtcompat.shim.uninstall()


@pytest.fixture
def trt8(trt, written_for):
    """Each TensorRT of the test, as a script for 8 sees it. On 8.x the shim changes nothing."""
    return written_for(8)


@pytest.fixture
def strongly_typed(trt8):
    if not library_of(trt8).can.strongly_typed:
        pytest.skip("this TensorRT has precision flags and calibration of its own")
    return trt8
