"""Device memory and page-locked arrays."""

from __future__ import annotations

import ctypes
import operator
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from ._contexts import release_with, require_context
from ._errors import ArgumentError, LogicError, MemoryError, call

DYNAMIC_SHAPE = (
    "A size is negative when it comes from a dynamic shape, where -1 stands for any length. "
    "Set the input shapes on the execution context, and ask the context for the shapes."
)


class DeviceAllocation:
    def __init__(self, size: int) -> None:
        context = require_context("cuMemAlloc")
        pointer = call("cuMemAlloc", size, cause=f"{size} bytes were asked for")
        self._address = int(pointer)
        self._free = release_with(self, context, "cuMemFree", pointer)

    def __int__(self) -> int:
        return self._address

    __index__ = __int__

    def free(self) -> None:
        if not self._free.alive:
            raise LogicError("device_allocation::free failed: invalid resource handle")
        self._free()


class PagelockedHostAllocation:
    """The `base` of a page-locked array."""

    def __init__(self, size: int, flags: int) -> None:
        context = require_context("cuMemHostAlloc")
        self._address = int(call("cuMemHostAlloc", max(size, 1), int(flags)))
        self._flags = flags
        self.free = release_with(self, context, "cuMemFreeHost", self._address)
        self.__array_interface__ = {
            "data": (self._address, False),
            "shape": (size,),
            "typestr": "|u1",
            "version": 3,
        }

    def get_device_pointer(self) -> int:
        return int(call("cuMemHostGetDevicePointer", self._address, 0))

    def get_flags(self) -> int:
        return self._flags


def mem_alloc(bytes: int) -> DeviceAllocation:
    if not hasattr(bytes, "__index__"):
        raise ArgumentError(f"mem_alloc takes a whole number of bytes, not {bytes!r}")
    if bytes < 0:
        raise OverflowError(
            f"can't convert negative value to unsigned int: {bytes}. {DYNAMIC_SHAPE}"
        )
    return DeviceAllocation(operator.index(bytes))


def mem_alloc_like(ary: NDArray[Any]) -> DeviceAllocation:
    return mem_alloc(ary.nbytes)


def mem_get_info() -> tuple[int, int]:
    free, total = call("cuMemGetInfo")
    return free, total


def pagelocked_empty(
    shape: Any, dtype: DTypeLike, order: Any = "C", mem_flags: int = 0
) -> NDArray[Any]:
    shape = (shape,) if hasattr(shape, "__index__") and np.ndim(shape) == 0 else tuple(shape)
    if any(length < 0 for length in shape):
        raise MemoryError(f"cuMemHostAlloc failed: out of memory - shape {shape}. {DYNAMIC_SHAPE}")
    size = int(np.prod(shape, dtype=np.int64)) * np.dtype(dtype).itemsize
    allocation = PagelockedHostAllocation(size, mem_flags)
    layout = np.ndarray(shape, dtype, np.asarray(allocation), order=order)
    # Made through the interface, the array has the allocation itself as its base, as in pycuda.
    allocation.__array_interface__ = layout.__array_interface__
    array = np.asarray(allocation)
    return array if array.dtype == layout.dtype else layout


def pagelocked_zeros(
    shape: Any, dtype: DTypeLike, order: Any = "C", mem_flags: int = 0
) -> NDArray[Any]:
    array = pagelocked_empty(shape, dtype, order, mem_flags)
    ctypes.memset(array.ctypes.data, 0, array.nbytes)
    return array


def pagelocked_empty_like(array: NDArray[Any], mem_flags: int = 0) -> NDArray[Any]:
    return pagelocked_empty(array.shape, array.dtype, order_of(array), mem_flags)


def pagelocked_zeros_like(array: NDArray[Any], mem_flags: int = 0) -> NDArray[Any]:
    return pagelocked_zeros(array.shape, array.dtype, order_of(array), mem_flags)


def order_of(array: NDArray[Any]) -> str:
    return "F" if array.flags.f_contiguous and not array.flags.c_contiguous else "C"
