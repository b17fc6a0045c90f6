import pytest

from trtcompat.backends.library import find_tensorrt, library_of


@pytest.fixture
def library(trt):
    """Each simulated version in turn, or the real one with --gpu."""
    return library_of(trt)


@pytest.fixture
def rtx():
    """The real TensorRT-RTX, which builds without a GPU. For tests marked real_builder."""
    return find_tensorrt("tensorrt_rtx")
