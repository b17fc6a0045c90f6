"""Device memory."""

from __future__ import annotations

import operator
from typing import SupportsInt

from trtcompat.dtypes import Array

from ._contexts import release_with, require_context
from ._errors import ArgumentError, call

DYNAMIC_SHAPE = (
    "A size is negative when it comes from a dynamic shape, where -1 stands for any length. "
    "Set the input shapes on the execution context, and ask the context for the shapes."
)


class PointerHolderBase:
    """A subclass defines `get_pointer`, and then passes for device memory, such as a tensor's."""

    def get_pointer(self) -> int:
        raise RuntimeError("Pure virtual function called")

    def __int__(self) -> int:
        return int(self.get_pointer())

    __index__ = __int__


class DeviceAllocation:
    def __init__(self, allocate: str, size: int, *flags: int) -> None:
        context = require_context(allocate)
        pointer = call(allocate, size, *flags, cause=f"{size} bytes were asked for")
        self._address = int(pointer)
        self._free = release_with(self, context, "cuMemFree", pointer)

    def free(self) -> None:
        self._free()

    def __int__(self) -> int:
        return self._address

    __index__ = __int__


def mem_alloc(bytes: int) -> DeviceAllocation:
    if not hasattr(bytes, "__index__"):
        raise ArgumentError(f"mem_alloc takes a whole number of bytes, not {bytes!r}")
    if bytes < 0:
        raise OverflowError(
            f"can't convert negative value to unsigned int: {bytes}. {DYNAMIC_SHAPE}"
        )
    return DeviceAllocation("cuMemAlloc", operator.index(bytes))


def mem_alloc_like(ary: Array) -> DeviceAllocation:
    return mem_alloc(ary.nbytes)


def mem_get_info() -> tuple[int, int]:
    free, total = call("cuMemGetInfo")
    return free, total


def mem_get_address_range(ptr: SupportsInt) -> tuple[int, int]:
    start, size = call("cuMemGetAddressRange", int(ptr))
    return int(start), int(size)
