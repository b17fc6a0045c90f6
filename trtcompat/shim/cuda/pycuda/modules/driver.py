"""The part of `pycuda.driver` that inference scripts use."""

from __future__ import annotations

import enum
from types import SimpleNamespace
from typing import NoReturn

from trtcompat.extras import install_command

from . import _cuda
from ._contexts import Context, Device
from ._copies import (
    from_device,
    from_device_like,
    memcpy_dtod,
    memcpy_dtod_async,
    memcpy_dtoh,
    memcpy_dtoh_async,
    memcpy_htod,
    memcpy_htod_async,
    memset_d8,
    memset_d8_async,
    memset_d16,
    memset_d16_async,
    memset_d32,
    memset_d32_async,
    to_device,
)
from ._errors import Error, LaunchError, LogicError, MemoryError, RuntimeError, call
from ._host_arrays import (
    AlignedHostAllocation,
    HostAllocation,
    HostPointer,
    ManagedAllocation,
    PagelockedHostAllocation,
    RegisteredHostMemory,
    aligned_empty,
    aligned_empty_like,
    aligned_zeros,
    aligned_zeros_like,
    managed_empty,
    managed_empty_like,
    managed_zeros,
    managed_zeros_like,
    pagelocked_empty,
    pagelocked_empty_like,
    pagelocked_zeros,
    pagelocked_zeros_like,
    register_host_memory,
)
from ._memory import (
    DeviceAllocation,
    PointerHolderBase,
    mem_alloc,
    mem_alloc_like,
    mem_get_address_range,
    mem_get_info,
)
from ._streams import Event, Stream

__all__ = [
    "AlignedHostAllocation",
    "Context",
    "Device",
    "DeviceAllocation",
    "Error",
    "Event",
    "HostAllocation",
    "HostPointer",
    "LaunchError",
    "LogicError",
    "ManagedAllocation",
    "MemoryError",
    "PagelockedHostAllocation",
    "PointerHolderBase",
    "RegisteredHostMemory",
    "RuntimeError",
    "Stream",
    "aligned_empty",
    "aligned_empty_like",
    "aligned_zeros",
    "aligned_zeros_like",
    "ctx_flags",
    "device_attribute",
    "event_flags",
    "from_device",
    "from_device_like",
    "get_driver_version",
    "get_version",
    "host_alloc_flags",
    "init",
    "managed_empty",
    "managed_empty_like",
    "managed_zeros",
    "managed_zeros_like",
    "mem_alloc",
    "mem_alloc_like",
    "mem_attach_flags",
    "mem_get_address_range",
    "mem_get_info",
    "mem_host_register_flags",
    "memcpy_dtod",
    "memcpy_dtod_async",
    "memcpy_dtoh",
    "memcpy_dtoh_async",
    "memcpy_htod",
    "memcpy_htod_async",
    "memset_d8",
    "memset_d8_async",
    "memset_d16",
    "memset_d16_async",
    "memset_d32",
    "memset_d32_async",
    "pagelocked_empty",
    "pagelocked_empty_like",
    "pagelocked_zeros",
    "pagelocked_zeros_like",
    "register_host_memory",
    "start_profiler",
    "stop_profiler",
    "to_device",
]  # fmt: skip


def _without_prefix(members: type[enum.IntEnum], prefix: str) -> SimpleNamespace:
    return SimpleNamespace(**{k[len(prefix) :]: int(v) for k, v in members.__members__.items()})


ctx_flags = _without_prefix(_cuda.CUctx_flags, "CU_CTX_")
device_attribute = _without_prefix(_cuda.CUdevice_attribute, "CU_DEVICE_ATTRIBUTE_")
event_flags = _without_prefix(_cuda.CUevent_flags, "CU_EVENT_")
host_alloc_flags = SimpleNamespace(PORTABLE=1, DEVICEMAP=2, WRITECOMBINED=4)
mem_attach_flags = _without_prefix(_cuda.CUmemAttach_flags, "CU_MEM_ATTACH_")
mem_host_register_flags = SimpleNamespace(PORTABLE=1, DEVICEMAP=2)


def init(flags: int = 0) -> None:
    call("cuInit", flags)


def start_profiler() -> None:
    call("cuProfilerStart")


def stop_profiler() -> None:
    call("cuProfilerStop")


def get_version() -> tuple[int, int, int]:
    """The CUDA release that cuda-python was built for."""
    return _cuda.CUDA_VERSION // 1000, _cuda.CUDA_VERSION % 1000 // 10, _cuda.CUDA_VERSION % 10


def get_driver_version() -> int:
    return int(call("cuDriverGetVersion"))


def __getattr__(name: str) -> NoReturn:
    raise AttributeError(
        f"pycuda.driver.{name} is not part of trtcompat's stand-in for pycuda. "
        f"For the real one: {install_command('pycuda')}"
    )
