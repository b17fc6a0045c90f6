import numpy as np
import pytest

import trtcompat

pytestmark = pytest.mark.skipif(
    np.lib.NumpyVersion(np.__version__) < "2.0.0", reason="this NumPy has the names"
)


def test_old_code_has_them_before_it_imports_tensorrt():
    trtcompat.install(written_for=8)
    try:
        assert (np.nbytes[np.float16], np.float, np.Inf) == (2, float, np.inf)
    finally:
        trtcompat.uninstall()
    assert not hasattr(np, "nbytes")
