"""The kernels behind int32 buffers for int64 tensors."""

import contextlib

import numpy as np
import pytest

from tests.shim.running.engines import Buffer, driver
from trtcompat.cuda import callers_driver
from trtcompat.cuda.int_widths import IntConverter

pytestmark = [pytest.mark.versions("11.4"), pytest.mark.usefixtures("trt")]


def no_cuda_python():
    raise ImportError


@pytest.fixture(params=["cuda-python", pytest.param("ctypes", marks=pytest.mark.gpu)])
def converter(request, trt8, monkeypatch):
    driver()
    if request.param == "ctypes":
        monkeypatch.setattr(callers_driver, "import_driver", no_cuda_python)
    with contextlib.closing(IntConverter(callers_driver.callers_driver(), 2)) as converter:
        yield converter


@pytest.mark.parametrize("count", [0, 1, 255, 256, 257, 70_001])
def test_values_go_there_and_back_and_touch_no_neighbour(converter, count):
    values = np.random.default_rng(0).integers(-(2**31), 2**31, count + 1).astype(np.int32)
    source, target = Buffer(values), Buffer(np.full(count + 1, 77, np.int32))
    wide = converter.widen(1, int(source), count, 0)
    converter.narrow(1, int(target), count, 0)
    converter.wait(0)
    assert target.read() == [*values[:count].tolist(), 77]
    assert converter.take_misfit(1) is None
    if count:
        assert driver().from_device(wide, count, np.int64).tolist() == values[:count].tolist()


@pytest.mark.parametrize("value", [2**31, -(2**31) - 1, 2**32, 2**63 - 1, -(2**63)])
def test_a_value_that_does_not_fit_is_told_once(converter, value):
    driver().memcpy_htod(converter.buffer(1, 3), np.int64([2**31 - 1, value, -(2**31)]))
    target = Buffer(np.zeros(3, np.int32))
    converter.narrow(1, int(target), 3, 0)
    converter.wait(0)
    assert [converter.take_misfit(tensor) for tensor in (0, 1, 1)] == [None, value, None]
