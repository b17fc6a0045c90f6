"""Waiting for the default stream of whichever CUDA context the script made current."""

from __future__ import annotations

import ctypes
import sys

from trtcompat.cuda.cuda_python import import_driver


def synchronize() -> None:
    try:
        (status,) = import_driver().cuStreamSynchronize(0)
    except ImportError:
        if "pycuda.driver" in sys.modules:
            sys.modules["pycuda.driver"].Context.synchronize()
            return
        # A script whose memory is torch's or CuPy's needs neither library.
        driver = ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
        status = driver.cuStreamSynchronize(None)
    if int(status) != 0:
        raise RuntimeError(f"Waiting for the default stream failed with CUDA error {int(status)}.")
