"""Device memory and streams, from cuda-python or from pycuda."""

from trtcompat.cuda.choice import find_provider

__all__ = ["find_provider"]
