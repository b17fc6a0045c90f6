"""Test TensorRT code on every version, with or without a GPU."""

from trtcompat.testing.simulation import simulate

__all__ = ["simulate"]
