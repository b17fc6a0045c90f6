"""Borrowing an array that is already on the GPU, whichever library made it."""

from __future__ import annotations

import math
import sys
from typing import Any, Sequence

import numpy as np

from trtcompat.arrays import dlpack
from trtcompat.arrays.device_array import DeviceArray, loan_of
from trtcompat.cuda.driver import LEGACY_STREAM
from trtcompat.cuda.provider import Provider, Stream
from trtcompat.dtypes import DType
from trtcompat.errors import InputError

_TORCH_DTYPES = {
    f"torch.{name}": np.dtype(name)
    for name in ("float32", "float16", "int8", "int32", "int64", "uint8", "bool")
}


class DeviceView:
    """A contiguous array on the engine's GPU."""

    __slots__ = ("address", "array", "capsule", "dtype", "foreign", "producer", "shape", "writable")

    def __init__(
        self, array: Any, address: int, shape: tuple[int, ...], dtype: DType, producer: int | None
    ) -> None:
        self.array = array
        self.address = address
        self.shape = shape
        self.dtype = dtype
        self.producer = producer
        """The stream that may still have work queued on the array."""
        self.capsule: Any = None
        self.writable = True
        self.foreign = False
        """It may live in another context, with streams of its own, as pycuda.autoinit's do."""

    def overlaps(self, other: object) -> bool:
        return (
            isinstance(other, DeviceView)
            and self.address < other._end()
            and other.address < self._end()
        )

    def _end(self) -> int:
        return self.address + math.prod(self.shape) * self.dtype.itemsize

    def wait(self, provider: Provider, stream: Stream) -> None:
        """Order later work on `stream` after the work queued on the array."""
        if self.producer is None:
            return
        driver = provider.driver
        if driver is None:
            provider.synchronize()
        elif not (self.foreign and driver.wait_if_foreign(self.address)):
            driver.wait_for_stream(stream.raw, self.producer)


def view_on_device(value: Any, provider: Provider, subject: str) -> DeviceView | None:
    """None if the value is not on a GPU."""
    if type(value) is DeviceArray:
        _check_device(value.device, provider, subject)
        loan = loan_of(value)
        producer = LEGACY_STREAM if loan.shared else None
        return DeviceView(value, loan.address, value.shape, value.dtype, producer)
    if isinstance(value, np.ndarray):
        return None
    if view := _from_torch(value, provider):
        return view
    # DLPack first: torch's __cuda_array_interface__ does not say which stream it used.
    if hasattr(value, "__dlpack_device__"):
        kind, device = value.__dlpack_device__()
        if kind not in (dlpack.CUDA, dlpack.CUDA_MANAGED):
            return None
        if kind == dlpack.CUDA:
            _check_device(device, provider, subject)
        return _from_dlpack(value, subject)
    interface = getattr(value, "__cuda_array_interface__", None)
    return None if interface is None else _from_interface(value, interface, provider, subject)


def _from_torch(value: Any, provider: Provider) -> DeviceView | None:
    """A plain tensor, read directly: torch's DLPack export takes longer than a small model."""
    torch = sys.modules.get("torch")
    if torch is None or type(value) is not getattr(torch, "Tensor", None):
        return None
    dtype = _TORCH_DTYPES.get(str(value.dtype))
    plain = value.is_cuda and value.layout is torch.strided and not value.is_neg()
    if dtype is None or not (plain and value.is_contiguous()):
        return None
    if value.get_device() != provider.device:
        return None
    producer = torch.cuda.current_stream(provider.device).cuda_stream or LEGACY_STREAM
    return DeviceView(value, value.data_ptr(), tuple(value.shape), dtype, producer)


def _from_dlpack(value: Any, subject: str) -> DeviceView:
    try:
        # The runner's stream is not known yet, so the default stream passes the order on.
        capsule = value.__dlpack__(stream=LEGACY_STREAM)
    except (BufferError, RuntimeError, TypeError) as error:
        raise InputError(f"{subject} cannot be shared through DLPack: {error}") from error
    tensor = dlpack.tensor_in(capsule)
    shape = tuple(tensor.shape[: tensor.ndim])
    if tensor.strides:
        _check_contiguous(shape, tensor.strides[: tensor.ndim], 1, subject)
    address = tensor.data + tensor.byte_offset
    view = DeviceView(value, address, shape, dlpack.dtype_of(tensor), LEGACY_STREAM)
    view.capsule = capsule
    return view


def _from_interface(value: Any, interface: Any, provider: Provider, subject: str) -> DeviceView:
    address, read_only = interface["data"]
    shape = tuple(int(size) for size in interface["shape"])
    dtype = np.dtype(interface["typestr"])
    if interface.get("mask") is not None:
        raise InputError(f"{subject} has a mask, which TensorRT would ignore. Fill it first.")
    if interface.get("strides") is not None:
        _check_contiguous(shape, interface["strides"], dtype.itemsize, subject)
    if address and provider.driver is not None:
        with provider.context.active():
            _check_device(provider.driver.device_of(int(address)), provider, subject)
    producer = interface.get("stream") or LEGACY_STREAM
    view = DeviceView(value, int(address or 0), shape, dtype, producer)
    view.writable, view.foreign = not read_only, True
    return view


def _check_device(device: int | None, provider: Provider, subject: str) -> None:
    if device != provider.device:
        place = "no GPU" if device is None else f"GPU {device}"
        raise InputError(
            f"{subject} is on {place}, but the engine is on GPU {provider.device}. Move the "
            "array, or load the engine with device=."
        )


def _check_contiguous(
    shape: tuple[int, ...], strides: Sequence[int], step: int, subject: str
) -> None:
    for size, stride in zip(reversed(shape), reversed(strides)):
        if size != 1 and stride != step and 0 not in shape:
            raise InputError(
                f"{subject} is on the GPU but not C-contiguous. Make it so first, with "
                "tensor.contiguous() or cupy.ascontiguousarray()."
            )
        step *= size
