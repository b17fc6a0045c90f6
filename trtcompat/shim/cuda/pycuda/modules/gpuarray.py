"""`pycuda.gpuarray` as storage: arithmetic would need pycuda's compiler."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Callable, SupportsInt

import numpy as np

from trtcompat.dtypes import Array

from . import driver
from ._host_arrays import Lengths, Order, lengths_of, order_of

if TYPE_CHECKING:
    from numpy.typing import DTypeLike

Allocator = Callable[[int], SupportsInt]


class GPUArray:
    def __init__(
        self,
        shape: Lengths,
        dtype: DTypeLike,
        allocator: Allocator = driver.mem_alloc,
        base: GPUArray | None = None,
        gpudata: SupportsInt | None = None,
        order: Order = "C",
    ) -> None:
        self.shape = lengths_of(shape)
        self.dtype = np.dtype(dtype)
        self.ndim = len(self.shape)
        self.size = math.prod(self.shape)
        self.nbytes = self.size * self.dtype.itemsize
        self.allocator = allocator
        self.base = base
        self.gpudata = allocator(self.nbytes) if gpudata is None and self.size else gpudata
        self._order = order

    @property
    def ptr(self) -> int:
        return int(self.gpudata or 0)

    @property
    def strides(self) -> tuple[int, ...]:
        axes = range(self.ndim)
        inner = (
            self.shape[axis + 1 :] if self._order == "C" else self.shape[:axis] for axis in axes
        )
        return tuple(math.prod(lengths) * self.dtype.itemsize for lengths in inner)

    @property
    def __cuda_array_interface__(self) -> dict[str, object]:
        return {
            "shape": self.shape,
            "strides": self.strides,
            "typestr": self.dtype.str,
            "data": (self.ptr, False),
            "stream": None,
            "version": 3,
        }

    def __len__(self) -> int:
        return self.shape[0]

    def set(self, ary: Array) -> None:
        driver.memcpy_htod(self.ptr, self._laid_out(ary))

    def set_async(self, ary: Array, stream: driver.Stream | None = None) -> None:
        driver.memcpy_htod_async(self.ptr, self._laid_out(ary), stream)

    def get(self, ary: Array | None = None, pagelocked: bool = False) -> Array:
        target = self._target(ary, driver.pagelocked_empty if pagelocked else np.empty)
        driver.memcpy_dtoh(target, self.ptr)
        return target

    def get_async(self, stream: driver.Stream | None = None, ary: Array | None = None) -> Array:
        target = self._target(ary, np.empty)
        driver.memcpy_dtoh_async(target, self.ptr, stream)
        return target

    def fill(self, value: complex, stream: driver.Stream | None = None) -> GPUArray:
        self.set_async(np.full(self.shape, value, self.dtype), stream)
        return self

    def copy(self) -> GPUArray:
        twin = empty_like(self)
        driver.memcpy_dtod(twin.ptr, self.ptr, self.nbytes)
        return twin

    def reshape(self, *shape: Lengths) -> GPUArray:
        if self._order != "C":
            raise NotImplementedError("this stand-in for pycuda reshapes C-ordered arrays only")
        lengths = np.broadcast_to(0, self.shape).reshape(sum(map(lengths_of, shape), ())).shape
        return GPUArray(lengths, self.dtype, self.allocator, self, self.gpudata)

    def ravel(self) -> GPUArray:
        return self.reshape(self.size)

    def _laid_out(self, array: Array) -> Array:
        if array.size != self.size:
            raise ValueError("ary and self must be the same size")
        if array.dtype != self.dtype:
            raise ValueError("ary and self must have the same dtype")
        return np.asarray(array.reshape(self.shape), order=self._order)

    def _target(self, array: Array | None, make: Callable[..., Array]) -> Array:
        if array is None:
            array = make(self.shape, self.dtype, self._order)
        if array.size and not np.may_share_memory(array, self._laid_out(array)):
            raise ValueError("ary and self must have the same memory layout")
        return array


empty = GPUArray


def zeros(
    shape: Lengths,
    dtype: DTypeLike = np.float64,
    allocator: Allocator = driver.mem_alloc,
    order: Order = "C",
) -> GPUArray:
    return GPUArray(shape, dtype, allocator, order=order).fill(0)


def empty_like(other_ary: GPUArray) -> GPUArray:
    return GPUArray(other_ary.shape, other_ary.dtype, other_ary.allocator, order=other_ary._order)


def zeros_like(other_ary: GPUArray) -> GPUArray:
    return empty_like(other_ary).fill(0)


def to_gpu(ary: Array, allocator: Allocator = driver.mem_alloc) -> GPUArray:
    array = GPUArray(ary.shape, ary.dtype, allocator, order=order_of(ary))
    array.set(ary)
    return array


def to_gpu_async(
    ary: Array, allocator: Allocator = driver.mem_alloc, stream: driver.Stream | None = None
) -> GPUArray:
    array = GPUArray(ary.shape, ary.dtype, allocator, order=order_of(ary))
    array.set_async(ary, stream)
    return array
