import pytest

from trtcompat.backends.library import library_of


@pytest.fixture
def strongly_typed(trt8):
    if not library_of(trt8).can.strongly_typed:
        pytest.skip("this TensorRT has precision flags and calibration of its own")
    return trt8
