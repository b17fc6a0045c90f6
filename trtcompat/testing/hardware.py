"""Asking the NVIDIA driver for a GPU, without any Python package of CUDA's."""

from __future__ import annotations

import ctypes
import sys

DRIVER = "nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1"


def why_no_gpu() -> str | None:
    try:
        driver = ctypes.CDLL(DRIVER)
    except OSError:
        return "no GPU: the NVIDIA driver is not installed"
    status = driver.cuInit(0)
    return f"no GPU: the NVIDIA driver answers cuInit with error {status}" if status else None
