import importlib

import pytest

import trtcompat.shim
from trtcompat.backends.library import find_tensorrt


@pytest.fixture
def written_for():
    """Installs the shim for these tests, and returns what `import tensorrt` then gives."""

    def install(era, **options):
        trtcompat.shim.install(era, **options)
        return importlib.import_module("tensorrt")

    yield install
    trtcompat.shim.uninstall()


@pytest.fixture
def trt8(trt, written_for):
    """Each TensorRT of the test, as a script for 8 sees it. On 8.x the shim changes nothing."""
    return written_for(8)


@pytest.fixture
def without_bindings(trt):
    """For tests of what the shim adds, which have nothing to see on a real TensorRT 8."""
    if find_tensorrt().can.bindings:
        pytest.skip("this TensorRT has bindings of its own")


@pytest.fixture
def said(capsys):
    """Returns what has been printed on stderr since the last call."""
    capsys.readouterr()
    return lambda: capsys.readouterr().err
