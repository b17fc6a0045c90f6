"""Dimensions that were never set. They had the rank -1, and since TensorRT 10 are None."""

from __future__ import annotations

from trtcompat.backends.native import Layer
from trtcompat.shim import eras
from trtcompat.shim.core import Shim


def read(shim: Shim, layer: Layer, name: str) -> object:
    value, record = getattr(shim.unpatched(layer), name), shim.records.layers.get(layer)
    if value is None and record is not None and eras.has_bindings(record.net.era):
        return type("Dims", (shim.library.trt.Dims,), {"__len__": lambda self: -1})()
    return value
