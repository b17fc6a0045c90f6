"""pycuda's extension module, under whose name scripts catch its errors."""

from .driver import *  # noqa: F403

del __file__  # which is taken for a library that is linked to the CUDA driver
