"""Copies. The driver itself blocks on pageable memory, exactly as it does under pycuda."""

from __future__ import annotations

from typing import TYPE_CHECKING, Callable, SupportsInt, cast

import numpy as np

from trtcompat.dtypes import Array

from . import _cuda
from ._errors import LogicError, call
from ._host_arrays import Lengths, Order, lengths_of, order_of
from ._memory import DeviceAllocation, mem_alloc
from ._streams import Stream, handle_of

if TYPE_CHECKING:
    from numpy.typing import DTypeLike


def memcpy_htod(dest: SupportsInt, src: object) -> None:
    host = _as_array(src)
    _copy("cuMemcpyHtoD", [dest], int(dest), host.ctypes.data, host.nbytes)


def memcpy_htod_async(dest: SupportsInt, src: object, stream: Stream | None = None) -> None:
    host = _as_array(src)
    _copy("cuMemcpyHtoDAsync", [dest], int(dest), host.ctypes.data, host.nbytes, handle_of(stream))


def memcpy_dtoh(dest: object, src: SupportsInt) -> None:
    host = _as_array(dest, writable=True)
    _copy("cuMemcpyDtoH", [src], host.ctypes.data, int(src), host.nbytes)


def memcpy_dtoh_async(dest: object, src: SupportsInt, stream: Stream | None = None) -> None:
    host = _as_array(dest, writable=True)
    _copy("cuMemcpyDtoHAsync", [src], host.ctypes.data, int(src), host.nbytes, handle_of(stream))


def memcpy_dtod(dest: SupportsInt, src: SupportsInt, size: int) -> None:
    _copy("cuMemcpyDtoD", [dest, src], int(dest), int(src), size)


def memcpy_dtod_async(
    dest: SupportsInt, src: SupportsInt, size: int, stream: Stream | None = None
) -> None:
    _copy("cuMemcpyDtoDAsync", [dest, src], int(dest), int(src), size, handle_of(stream))


def _memsets(name: str) -> tuple[Callable[..., None], Callable[..., None]]:
    def memset(dest: SupportsInt, data: int, size: int) -> None:
        call(name, int(dest), int(data), size)

    def memset_async(dest: SupportsInt, data: int, size: int, stream: Stream | None = None) -> None:
        call(f"{name}Async", int(dest), int(data), size, handle_of(stream))

    return memset, memset_async


memset_d8, memset_d8_async = _memsets("cuMemsetD8")
memset_d16, memset_d16_async = _memsets("cuMemsetD16")
memset_d32, memset_d32_async = _memsets("cuMemsetD32")


def to_device(bf_obj: object) -> DeviceAllocation:
    """Unlike the other copies, this one takes any layout and stores it in C order."""
    host = _as_array(np.ascontiguousarray(bf_obj) if isinstance(bf_obj, np.ndarray) else bf_obj)
    allocation = mem_alloc(host.nbytes)
    memcpy_htod(allocation, host)
    return allocation


def from_device(devptr: SupportsInt, shape: Lengths, dtype: DTypeLike, order: Order = "C") -> Array:
    array: Array = np.empty(lengths_of(shape), dtype, order)
    memcpy_dtoh(array, devptr)
    return array


def from_device_like(devptr: SupportsInt, other_ary: Array) -> Array:
    return from_device(devptr, other_ary.shape, other_ary.dtype, order_of(other_ary))


def _as_array(buffer: object, *, writable: bool = False) -> Array:
    array = (
        buffer if isinstance(buffer, np.ndarray) else np.frombuffer(cast(bytes, buffer), np.uint8)
    )
    if not (array.flags.c_contiguous or array.flags.f_contiguous):
        raise ValueError("ndarray is not contiguous")
    if writable and not array.flags.writeable:
        raise ValueError("buffer source array is read-only")
    return array


def _copy(
    name: str, on_device: list[SupportsInt], target: int, source: int, size: int, *stream: int
) -> None:
    try:
        call(name, target, source, size, *stream)
    except LogicError as error:
        rooms = [room for room in map(_room_at, on_device) if room is not None and room < size]
        if not rooms:
            raise
        raise LogicError(
            f"{error} - {size} bytes to copy, but the device buffer holds {min(rooms)} bytes. "
            "Check the array's dtype and shape against the engine's."
        ) from None


def _room_at(pointer: SupportsInt) -> int | None:
    status, start, size = _cuda.cuMemGetAddressRange(int(pointer))
    return None if int(status) else int(start) + int(size) - int(pointer)
