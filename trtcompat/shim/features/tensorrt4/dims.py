"""`DimsCHW` and `DimsNCHW`, whose axes have names: `.c` in TensorRT 5 to 7, `.C()` before."""

from __future__ import annotations

from typing import Any

from trtcompat import catalog
from trtcompat.backends.native import Dims
from trtcompat.shim.core import Shim


def apply(shim: Shim) -> None:
    shim.restore(catalog.MODULE, "DimsCHW", _with_named_axes(shim.patched.Dims3, "chw"))
    shim.restore(catalog.MODULE, "DimsNCHW", _with_named_axes(shim.patched.Dims4, "nchw"))


def _with_named_axes(base: Any, axes: str) -> type:
    def initialize(self: Dims, *lengths: int, **by_axis: int) -> None:
        if set(by_axis) != set(axes[len(lengths) :] if by_axis else ""):
            raise TypeError(f"{type(self).__name__}() takes the lengths {', '.join(axes)}")
        base.__init__(self, *lengths, *(by_axis[axis] for axis in axes if axis in by_axis))

    namespace: dict[str, object] = {"__init__": initialize, "__module__": "tensorrt"}
    for index, axis in enumerate(axes):
        namespace[axis] = accessor = _axis(index)
        namespace[axis.upper()] = accessor.fget
    return type(f"Dims{axes.upper()}", (base,), namespace)


def _axis(index: int) -> property:
    return property(lambda dims: dims[index], lambda dims, length: dims.__setitem__(index, length))
