"""The provider over pycuda."""

from __future__ import annotations

import ctypes
import importlib
import sys
from typing import Any, Callable

from trtcompat.cuda import ctypes_driver
from trtcompat.cuda.driver import Driver
from trtcompat.cuda.failures import (
    ON_DEVICE,
    PINNED,
    allocating,
    check_device,
    cuda_failed,
    no_driver,
    out_of_memory,
)
from trtcompat.cuda.host import host_bytes, leak
from trtcompat.cuda.primary_context import PrimaryContext, Switches

_STREAM_NON_BLOCKING = 1
_HOST_ALLOC_PORTABLE = 1


def import_driver() -> Any:
    return importlib.import_module("pycuda.driver")


class PycudaProvider:
    name = "pycuda"

    def __init__(self, api: Any, device: int) -> None:
        self.api = api
        self.device = device
        try:
            api.init()
        except api.Error as error:
            raise no_driver(error) from error
        check_device(device, api.Device.count())
        context = self.call("opening the GPU", api.Device(device).retain_primary_context)
        self.driver = _linked_driver()
        self.context = PrimaryContext(
            lambda: Switches(context.push, api.Context.pop), self.driver, device
        )
        self._allocations: dict[int, Any] = {}
        # pycuda complains when it frees memory in a thread or at a time without the context.
        leak((context, self._allocations))

    def call(self, doing: str, function: Callable[..., Any], *arguments: Any) -> Any:
        try:
            return function(*arguments)
        except self.api.MemoryError as error:
            raise out_of_memory(doing) from error
        except self.api.Error as error:
            raise cuda_failed(doing, error) from error

    def allocate(self, nbytes: int) -> int:
        allocation = self.call(allocating(nbytes, ON_DEVICE), self.api.mem_alloc, nbytes)
        self._allocations[int(allocation)] = allocation
        return int(allocation)

    def free(self, address: int) -> None:
        self.call("freeing device memory", self._allocations.pop(address).free)

    def allocate_pinned(self, nbytes: int) -> int:
        doing = allocating(nbytes, PINNED)
        array = self.call(doing, self.api.pagelocked_empty, nbytes, "u1", "C", _HOST_ALLOC_PORTABLE)
        address: int = array.ctypes.data
        self._allocations[address] = array
        return address

    def free_pinned(self, address: int) -> None:
        del self._allocations[address]

    def create_stream(self) -> PycudaStream:
        return PycudaStream(self)

    def synchronize(self) -> None:
        self.free(self.allocate(1))  # see Driver.wait_for_context

    def device_name(self) -> str:
        return str(self.api.Device(self.device).name())

    def memory_info(self) -> tuple[int, int]:
        free, total = self.call("asking for free memory", self.api.mem_get_info)
        return free, total


def _linked_driver() -> Driver | None:
    """pycuda has no graphs, so borrow them from the driver that its extension module loaded."""
    path = getattr(sys.modules.get("pycuda._driver"), "__file__", None)
    api = ctypes_driver.load(path) if path else None
    return Driver(api, ctypes_driver.open_library(path)) if path and api else None


class PycudaStream:
    def __init__(self, provider: PycudaProvider) -> None:
        self._api = provider.api
        self._call = provider.call
        self._stream = self._call("creating a stream", self._api.Stream, _STREAM_NON_BLOCKING)
        self.handle: int = self._stream.handle
        self.raw: Any = ctypes.c_void_p(self.handle)

    def upload(self, device: int, host: int, nbytes: int) -> None:
        copy = self._api.memcpy_htod_async
        self._call("copying to the GPU", copy, device, host_bytes(host, nbytes), self._stream)

    def download(self, host: int, device: int, nbytes: int) -> None:
        copy = self._api.memcpy_dtoh_async
        self._call("copying from the GPU", copy, host_bytes(host, nbytes), device, self._stream)

    def copy(self, target: int, source: int, nbytes: int) -> None:
        copy = self._api.memcpy_dtod_async
        self._call("copying on the GPU", copy, target, source, nbytes, self._stream)

    def synchronize(self) -> None:
        self._call("waiting for the GPU", self._stream.synchronize)

    def close(self) -> None:
        self._stream = None
