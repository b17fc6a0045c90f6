"""Test TensorRT code on every version, with or without a GPU."""

from trtcompat.testing.sessions import nox_matrix
from trtcompat.testing.simulation import simulate

__all__ = ["nox_matrix", "simulate"]
