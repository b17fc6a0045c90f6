"""The part of `pycuda.driver` that inference scripts use."""

from __future__ import annotations

from types import SimpleNamespace
from typing import Any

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
    to_device,
)
from ._errors import Error, LaunchError, LogicError, MemoryError, RuntimeError, call
from ._memory import (
    DeviceAllocation,
    PagelockedHostAllocation,
    mem_alloc,
    mem_alloc_like,
    mem_get_info,
    pagelocked_empty,
    pagelocked_empty_like,
    pagelocked_zeros,
    pagelocked_zeros_like,
)
from ._streams import Event, Stream

__all__ = [
    "Context", "Device", "DeviceAllocation", "Error", "Event", "LaunchError", "LogicError",
    "MemoryError", "PagelockedHostAllocation", "RuntimeError", "Stream", "ctx_flags",
    "device_attribute", "event_flags", "from_device", "from_device_like", "get_driver_version",
    "host_alloc_flags", "init", "mem_alloc", "mem_alloc_like", "mem_get_info", "memcpy_dtod",
    "memcpy_dtod_async", "memcpy_dtoh", "memcpy_dtoh_async", "memcpy_htod", "memcpy_htod_async",
    "memset_d8", "pagelocked_empty", "pagelocked_empty_like", "pagelocked_zeros",
    "pagelocked_zeros_like", "to_device",
]  # fmt: skip


def _without_prefix(enum: Any, prefix: str) -> SimpleNamespace:
    return SimpleNamespace(**{k[len(prefix) :]: int(v) for k, v in enum.__members__.items()})


ctx_flags = _without_prefix(_cuda.CUctx_flags, "CU_CTX_")
device_attribute = _without_prefix(_cuda.CUdevice_attribute, "CU_DEVICE_ATTRIBUTE_")
event_flags = _without_prefix(_cuda.CUevent_flags, "CU_EVENT_")
host_alloc_flags = SimpleNamespace(PORTABLE=1, DEVICEMAP=2, WRITECOMBINED=4)


def init(flags: int = 0) -> None:
    call("cuInit", flags)


def get_driver_version() -> int:
    return int(call("cuDriverGetVersion"))


def __getattr__(name: str) -> Any:
    raise AttributeError(
        f"pycuda.driver.{name} is not part of trtcompat's stand-in for pycuda. "
        'For the real one: pip install "trtcompat[pycuda]"'
    )
