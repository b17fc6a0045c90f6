import pytest

from tests.shim.conftest import said, trt8, written_for
from trtcompat.backends.library import find_tensorrt
from trtcompat.backends.plugins import is_registered

__all__ = ["said", "trt8", "written_for"]


@pytest.fixture
def without_plugins(trt):
    if is_registered(find_tensorrt(), "EfficientNMS_TRT", "1"):
        pytest.skip("this TensorRT ships the plugins")
