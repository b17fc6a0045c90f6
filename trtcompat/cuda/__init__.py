"""Device memory and streams, from cuda-python or from pycuda."""

from trtcompat.cuda.choice import current_device, find_provider

__all__ = ["current_device", "find_provider"]
