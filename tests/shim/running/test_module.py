import numpy as np
import pytest

import trtcompat.shim
from trtcompat.backends.library import library_of

pytestmark = pytest.mark.versions("8.5", "10.16", "11.4")


def test_version_tests_take_their_old_branch(trt8):
    assert not trt8.__version__[0] < "7"
    assert trt8.__version__ >= "7.0"
    assert int(trt8.__version__.split(".")[0]) == 8


def test_the_version_holds_on_a_line_that_python_has_optimized(trt8):
    assert {trt8.__version__[0] for _ in range(1000)} == {"8"}


def test_code_that_is_not_covered_sees_the_real_version(trt, written_for):
    real = trt.__version__
    written_for("7.1")
    modern = {"__name__": "modern", "__file__": "/lib/site-packages/modern.py", "trt": trt}
    assert eval("trt.__version__", modern) == real
    assert trt.__version__ == "7.1.0"
    trtcompat.shim.uninstall()
    assert trt.__version__ == real


@pytest.mark.simulated
@pytest.mark.versions("8.6", "11.4")
def test_the_version_shown_is_the_nearest_of_its_era(trt, written_for):
    nearest = {"8": "10.0.1", "11": "10.16.1.11"}[trt.__version__.split(".")[0]]
    assert written_for(10).__version__ == nearest


@pytest.mark.versions("11.4")
def test_the_extension_module_has_the_restored_names(trt8):
    from tensorrt.tensorrt import ICudaEngine, ResizeMode

    assert (ICudaEngine, ResizeMode) == (trt8.tensorrt.ICudaEngine, trt8.ResizeMode)


@pytest.mark.versions("8.5")
def test_nptype_is_mended_where_numpy_broke_it(trt, written_for, monkeypatch):
    def broken(trt_type):
        raise AttributeError("module 'numpy' has no attribute 'bool'")

    library_of(trt)
    monkeypatch.setattr(trt, "nptype", broken)
    written_for(8)
    assert [*map(trt.nptype, (trt.float16, trt.bool))] == [np.float16, np.bool_]
    with pytest.raises(TypeError):
        trt.nptype("float32")
    trtcompat.shim.uninstall()


def test_dims_of_tensorrt_7_name_their_axes(trt, written_for):
    dims = written_for(7).DimsCHW(3, h=4, w=5)
    dims.w = 6
    assert isinstance(dims, trt.Dims)
    assert (dims.c, dims.h, dims.w) == tuple(dims) == (3, 4, 6)
    assert trt.DimsNCHW(1, 2, 3, 4).n == 1
