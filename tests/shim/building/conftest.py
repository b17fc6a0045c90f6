import importlib

import pytest

import trtcompat.shim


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
