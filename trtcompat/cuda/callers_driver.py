"""The CUDA driver, for work in whichever context the calling program made current."""

from __future__ import annotations

from trtcompat.cuda import ctypes_driver
from trtcompat.cuda.cuda_python import import_driver
from trtcompat.cuda.driver import Driver
from trtcompat.errors import SetupError
from trtcompat.extras import install_command


def callers_driver() -> Driver:
    """Through cuda-python, or else directly: a program that uses pycuda or torch may lack it."""
    try:
        return Driver(import_driver())
    except ImportError:
        try:
            api = ctypes_driver.load("libcuda.so.1")
        except OSError:
            api = None
    if api is None:
        raise SetupError(f"This needs cuda-python to reach the GPU: {install_command('cuda12')}")
    return Driver(api)
