"""NumPy arrays that the GPU can reach: page-locked, managed or registered."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Callable, Iterable, Literal, Union

import numpy as np

from trtcompat.dtypes import Array

from ._contexts import release_with, require_context
from ._errors import LogicError, MemoryError, call
from ._memory import DYNAMIC_SHAPE, DeviceAllocation
from ._streams import Stream, handle_of

if TYPE_CHECKING:
    from numpy.typing import DTypeLike

Order = Literal["C", "F"]
Lengths = Union[int, Iterable[int]]


class HostPointer:
    """The `base` of an array."""

    _address: int
    __array_interface__: dict[str, object]

    def get_device_pointer(self) -> int:
        return int(call("cuMemHostGetDevicePointer", self._address, 0))

    def as_array(self, size: int, shape: tuple[int, ...], dtype: DTypeLike, order: Order) -> Array:
        self.__array_interface__ = {
            "data": (self._address, False),
            "shape": (size,),
            "typestr": "|u1",
            "version": 3,
        }
        layout: Array = np.ndarray(shape, dtype, np.asarray(self), order=order)
        # Made through the interface, the array has this object itself as its base, as in pycuda.
        self.__array_interface__ = layout.__array_interface__
        array = np.asarray(self)
        return array if array.dtype == layout.dtype else layout


class PagelockedHostAllocation(HostPointer):
    def __init__(self, size: int, flags: int) -> None:
        context = require_context("cuMemHostAlloc")
        self._address = int(call("cuMemHostAlloc", max(size, 1), flags))
        self._flags = flags
        self._free = release_with(self, context, "cuMemFreeHost", self._address)

    def free(self) -> None:
        self._free()

    def get_flags(self) -> int:
        return self._flags


class ManagedAllocation(DeviceAllocation, HostPointer):
    def __init__(self, size: int, flags: int) -> None:
        super().__init__("cuMemAllocManaged", size, flags)

    def get_device_pointer(self) -> int:
        return self._address

    def attach(self, mem_flags: int, stream: Stream | None = None) -> None:
        call("cuStreamAttachMemAsync", handle_of(stream), self._address, 0, int(mem_flags))


class AlignedHostAllocation(HostPointer):
    """Ordinary memory, to be registered."""

    def __init__(self, size: int, alignment: int) -> None:
        self._bytes = np.empty(size + alignment, np.uint8)
        self._address = self._bytes.ctypes.data + -self._bytes.ctypes.data % alignment


class RegisteredHostMemory(HostPointer):
    def __init__(self, array: Array, flags: int) -> None:
        context = require_context("cuMemHostRegister")
        self._address = array.ctypes.data
        call("cuMemHostRegister", self._address, array.nbytes, flags)
        self.base = array
        self._unregister = release_with(self, context, "cuMemHostUnregister", self._address)

    def unregister(self) -> None:
        self._unregister()


def register_host_memory(ary: Array, flags: int = 0) -> Array:
    if not (isinstance(ary, np.ndarray) and ary.flags.c_contiguous):
        raise LogicError(
            "register_host_memory failed: invalid argument - ary is not a contiguous NumPy array"
        )
    return RegisteredHostMemory(ary, int(flags)).as_array(ary.nbytes, ary.shape, ary.dtype, "C")


def pagelocked_empty(
    shape: Lengths, dtype: DTypeLike, order: Order = "C", mem_flags: int = 0
) -> Array:
    return _empty(PagelockedHostAllocation, shape, dtype, order, mem_flags)


def managed_empty(
    shape: Lengths, dtype: DTypeLike, order: Order = "C", mem_flags: int = 0
) -> Array:
    return _empty(ManagedAllocation, shape, dtype, order, mem_flags)


def aligned_empty(
    shape: Lengths, dtype: DTypeLike, order: Order = "C", alignment: int = 4096
) -> Array:
    return _empty(AlignedHostAllocation, shape, dtype, order, alignment)


def _empty(
    allocate: Callable[[int, int], HostPointer],
    shape: Lengths,
    dtype: DTypeLike,
    order: Order,
    option: int,
) -> Array:
    lengths = lengths_of(shape)
    if any(length < 0 for length in lengths):
        raise MemoryError(f"allocation failed: out of memory - shape {lengths}. {DYNAMIC_SHAPE}")
    size = math.prod(lengths) * np.dtype(dtype).itemsize
    return allocate(size, int(option)).as_array(size, lengths, dtype, order)


def _variants(empty: Callable[..., Array]) -> tuple[Callable[..., Array], ...]:
    """The functions `_zeros`, `_empty_like` and `_zeros_like` of one kind of memory."""

    def zeros(*args: object, **kwargs: object) -> Array:
        array = empty(*args, **kwargs)
        array.fill(0)
        return array

    def like(make: Callable[..., Array]) -> Callable[..., Array]:
        return lambda array, *args, **kwargs: make(
            array.shape, array.dtype, order_of(array), *args, **kwargs
        )

    return zeros, like(empty), like(zeros)


pagelocked_zeros, pagelocked_empty_like, pagelocked_zeros_like = _variants(pagelocked_empty)
managed_zeros, managed_empty_like, managed_zeros_like = _variants(managed_empty)
aligned_zeros, aligned_empty_like, aligned_zeros_like = _variants(aligned_empty)
HostAllocation = PagelockedHostAllocation


def lengths_of(shape: Lengths) -> tuple[int, ...]:
    try:
        return tuple(map(int, shape))  # type: ignore[arg-type]
    except TypeError:
        return (int(shape),)  # type: ignore[arg-type]


def order_of(array: Array) -> Order:
    return "F" if array.flags.f_contiguous and not array.flags.c_contiguous else "C"
