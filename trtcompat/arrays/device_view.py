"""Borrowing an array that is already on the GPU, whichever library made it."""

from __future__ import annotations

import math
import sys
from typing import Any, Callable, Sequence

import numpy as np

from trtcompat.arrays import dlpack
from trtcompat.arrays.device_array import DeviceArray, loan_of
from trtcompat.cuda.driver import LEGACY_STREAM, Event
from trtcompat.cuda.provider import Provider, Stream
from trtcompat.dtypes import DType, ml_dtype
from trtcompat.errors import InputError

_TORCH_DTYPES = {
    f"torch.{name}": np.dtype(name)
    for name in ("float32", "float16", "int8", "int32", "int64", "uint8", "bool")
}


class DeviceView:
    """A contiguous array on the engine's GPU."""

    __slots__ = (
        "address",
        "array",
        "capsule",
        "dtype",
        "foreign",
        "pending",
        "producer",
        "shape",
        "writable",
    )

    def __init__(
        self, array: Any, address: int, shape: tuple[int, ...], dtype: DType, producer: int | None
    ) -> None:
        self.array = array
        self.address = address
        self.shape = shape
        self.dtype = dtype
        self.producer = producer
        """The stream that may still have work queued on the array."""
        self.pending: set[Event] | None = None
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
        self._hold_back(provider, stream.raw)

    def _hold_back(self, provider: Provider, stream: Any) -> None:
        for event in tuple(self.pending or ()):
            event.hold_back(stream)
        if self.producer is None:
            return
        driver = provider.driver
        if driver is None:
            provider.synchronize()
        elif not (self.foreign and driver.wait_if_foreign(self.address)):
            driver.wait_for_stream(stream, self.producer)

    def wait_on_callers(self, provider: Provider, stream: int, capturing: bool) -> None:
        """As `wait`, for a caller's stream. A graph cannot depend on work from outside it."""
        if self.producer == stream:
            self.producer = None
        if capturing:
            for event in tuple(self.pending or ()):
                event.synchronize()
        else:
            self._hold_back(provider, stream)


def view_of(array: DeviceArray) -> DeviceView:
    loan = loan_of(array)
    producer = LEGACY_STREAM if loan.shared else None
    view = DeviceView(array, loan.address, array.shape, array.dtype, producer)
    view.pending = loan.pending
    return view


def stream_handle(stream: Any) -> int:
    """Of any library's stream. The default stream gets its number that is not 0."""
    handle = stream.__cuda_stream__()[1] if hasattr(stream, "__cuda_stream__") else stream
    for attribute in ("cuda_stream", "ptr", "handle", "value"):  # torch, CuPy, pycuda, ctypes
        handle = getattr(handle, attribute, handle)
    if isinstance(handle, (bool, float)) or not hasattr(handle, "__int__") or int(handle) < 0:
        raise InputError(
            f"stream must be a CUDA stream of torch, CuPy, cuda-python or pycuda, or its handle "
            f"as an integer, not {stream!r}."
        )
    return int(handle) or LEGACY_STREAM


def torch_stream_getter(torch: Any) -> Callable[[int], int]:
    """From a GPU's number to torch's current stream. The public way takes microseconds."""
    quick = getattr(getattr(torch, "_C", None), "_cuda_getCurrentRawStream", None)
    return quick or (lambda device: torch.cuda.current_stream(device).cuda_stream)


def view_on_device(
    value: Any, provider: Provider, subject: str, stream: int = LEGACY_STREAM
) -> DeviceView | None:
    """None if the value is not on a GPU. `stream` is the one that will use it, if that is known."""
    if type(value) is DeviceArray:
        _check_device(value.device, provider, subject)
        return view_of(value)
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
        return _from_dlpack(value, subject, stream)
    interface = getattr(value, "__cuda_array_interface__", None)
    return None if interface is None else _from_interface(value, interface, provider, subject)


def _from_torch(value: Any, provider: Provider) -> DeviceView | None:
    """A plain tensor, read directly: torch's DLPack export takes longer than a small model."""
    torch = sys.modules.get("torch")
    if torch is None or type(value) is not getattr(torch, "Tensor", None):
        return None
    dtype = (
        ml_dtype("bfloat16")
        if value.dtype is torch.bfloat16
        else _TORCH_DTYPES.get(str(value.dtype))
    )
    plain = value.is_cuda and value.layout is torch.strided and not value.is_neg()
    if dtype is None or not (plain and value.is_contiguous()):
        return None
    if value.get_device() != provider.device:
        return None
    producer = torch_stream_getter(torch)(provider.device) or LEGACY_STREAM
    return DeviceView(value, value.data_ptr(), tuple(value.shape), dtype, producer)


def _from_dlpack(value: Any, subject: str, stream: int) -> DeviceView:
    try:
        # A runner's own stream is not known yet, so the default stream passes the order on.
        capsule = value.__dlpack__(stream=stream)
    except (BufferError, RuntimeError, TypeError) as error:
        raise InputError(f"{subject} cannot be shared through DLPack: {error}") from error
    tensor = dlpack.tensor_in(capsule)
    shape = tuple(tensor.shape[: tensor.ndim])
    if tensor.strides:
        _check_contiguous(shape, tensor.strides[: tensor.ndim], 1, subject)
    address = tensor.data + tensor.byte_offset
    view = DeviceView(value, address, shape, dlpack.dtype_of(tensor), stream)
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
