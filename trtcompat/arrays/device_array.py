"""An array that stays on the GPU."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from trtcompat.arrays import dlpack
from trtcompat.cuda.blocks import BlockCache, Loan
from trtcompat.cuda.provider import Provider
from trtcompat.dtypes import Array, DType


class DeviceArray:
    """A C-contiguous array on the GPU, from `run` with `on_device=True` or `stream=`.

    Feed it to an engine, fill it again through `out=`, or share it without a copy through DLPack
    (`torch.from_dlpack`) or `__cuda_array_interface__` (`cupy.asarray`).
    """

    __slots__ = ("__weakref__", "_dtype", "_loan", "_provider", "_shape")

    def __init__(
        self, provider: Provider, cache: BlockCache, shape: tuple[int, ...], dtype: DType
    ) -> None:
        self._provider = provider
        self._shape = shape
        self._dtype = dtype
        self._loan = cache.borrow(self.nbytes)

    @property
    def shape(self) -> tuple[int, ...]:
        return self._shape

    @property
    def dtype(self) -> DType:
        return self._dtype

    @property
    def nbytes(self) -> int:
        return math.prod(self._shape) * self._dtype.itemsize

    @property
    def device(self) -> int:
        return self._provider.device

    def numpy(self) -> Array:
        """A copy on the host."""
        array = np.empty(self._shape, self._dtype)
        if array.nbytes:
            with self._provider.context.active():
                self._wait()
                if self._loan.shared:
                    self._provider.synchronize()
                stream = self._provider.create_stream()
                try:
                    stream.download(array.ctypes.data, self._loan.address, array.nbytes)
                    stream.synchronize()
                finally:
                    stream.close()
        return array

    def _wait(self, stream: int | None = None) -> None:
        """Hold the stream back, or else the host, until calls with `stream=` are done with it."""
        for event in tuple(self._loan.pending):
            with self._provider.context.active():
                event.hold_back(stream) if stream else event.synchronize()

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        if copy is False:
            raise ValueError("An array on the GPU cannot become a NumPy array without a copy.")
        return np.asarray(self.numpy(), dtype)

    def __reduce__(self) -> Any:
        raise TypeError("A DeviceArray cannot be pickled or copied. Use its numpy().")

    def __repr__(self) -> str:
        return f"DeviceArray(shape={self._shape}, dtype={self._dtype.name}, device={self.device})"

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        self._wait()
        self._loan.shared = True
        return {
            "version": 3,
            "shape": self._shape,
            "typestr": self._dtype.str,
            "data": (self._loan.address if self.nbytes else 0, False),
            "strides": None,
            "stream": None,  # the call that filled it has finished
        }

    def __dlpack_device__(self) -> tuple[int, int]:
        return dlpack.CUDA, self.device

    def __dlpack__(
        self,
        *,
        stream: Any = None,
        max_version: Any = None,
        dl_device: Any = None,
        copy: bool | None = None,
    ) -> Any:
        if copy or (dl_device is not None and tuple(dl_device) != self.__dlpack_device__()):
            raise BufferError("A DeviceArray is only shared in place. numpy() makes a copy.")
        if stream != dlpack.NO_WAIT:
            self._wait(stream)
        self._loan.shared = True
        return dlpack.export(self._loan.address, self._shape, self._dtype, self.device, self._loan)


def loan_of(array: DeviceArray) -> Loan:
    return array._loan


def is_at(array: object, address: int | None, like: Array) -> bool:
    """Whether it is such an array at the address, with no work queued on it."""
    return (
        type(array) is DeviceArray
        and array._loan.address == address
        and not (array._loan.shared or array._loan.pending)
        and array._dtype is like.dtype
        and array._shape == like.shape
    )
