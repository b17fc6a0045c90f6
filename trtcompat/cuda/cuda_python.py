"""The provider over cuda-python's driver API, which is the same from 11.8 to 13."""

from __future__ import annotations

import ctypes
import functools
import importlib
import types
from typing import Any

from trtcompat.cuda import ctypes_driver
from trtcompat.cuda.driver import Driver
from trtcompat.cuda.failures import ON_DEVICE, PINNED, allocating, check_device, no_driver
from trtcompat.cuda.primary_context import PrimaryContext, Switches

_STREAM_NON_BLOCKING = 1
_HOST_ALLOC_PORTABLE = 1


def import_driver() -> Any:
    """The major version does not say which of the two paths a release has."""
    try:
        return importlib.import_module("cuda.bindings.driver")
    except ImportError as error:
        try:
            return importlib.import_module("cuda.cuda")
        except ImportError:
            raise error from None


def _library_behind(api: Any) -> ctypes.PyDLL | None:
    is_compiled = type(api.cuInit) is not types.FunctionType
    try:
        return ctypes_driver.open_library() if is_compiled else None
    except OSError:  # cuInit will say so
        return None


class CudaPythonProvider:
    name = "cuda-python"

    def __init__(self, api: Any, device: int) -> None:
        self._api = api
        self._driver = driver = Driver(api, _library_behind(api))
        self._check = check = driver.check
        self.driver: Driver | None = driver
        self.device = device
        try:
            (status,) = api.cuInit(0)
        except (RuntimeError, OSError) as error:  # the driver's library is missing
            raise no_driver(error) from error
        if status:
            raise no_driver(driver.status_name(status))
        check_device(device, check(api.cuDeviceGetCount(), "counting GPUs"))
        self._handle = check(api.cuDeviceGet(device), "opening the GPU")
        context = check(api.cuDevicePrimaryCtxRetain(self._handle), "opening the GPU")
        self.context = PrimaryContext(functools.partial(self._switches, context), driver, device)

    def _switches(self, context: Any) -> Switches:
        api, library, address = self._api, self._driver.library, int(context)
        if library is None:
            return Switches(
                functools.partial(api.cuCtxPushCurrent, context),
                api.cuCtxPopCurrent,
                lambda: int(api.cuCtxGetCurrent()[1] or 0) == address,
            )
        current = ctypes.c_void_p()
        read = functools.partial(library.cuCtxGetCurrent, ctypes.byref(current))
        return Switches(
            functools.partial(library.cuCtxPushCurrent_v2, ctypes.c_void_p(address)),
            functools.partial(library.cuCtxPopCurrent_v2, ctypes.byref(current)),
            lambda: not read() and current.value == address,
        )

    def allocate(self, nbytes: int) -> int:
        return int(self._check(self._api.cuMemAlloc(nbytes), allocating(nbytes, ON_DEVICE)))

    def free(self, address: int) -> None:
        self._driver.free(address)

    def allocate_pinned(self, nbytes: int) -> int:
        result = self._api.cuMemHostAlloc(nbytes, _HOST_ALLOC_PORTABLE)
        return int(self._check(result, allocating(nbytes, PINNED)))

    def free_pinned(self, address: int) -> None:
        self._check(self._api.cuMemFreeHost(address), "freeing page-locked memory")

    def create_stream(self) -> CudaPythonStream:
        return CudaPythonStream(self._driver)

    def synchronize(self) -> None:
        self._driver.wait_for_context()

    def device_name(self) -> str:
        name: bytes = self._check(self._api.cuDeviceGetName(256, self._handle), "naming the GPU")
        return name.partition(b"\0")[0].decode()

    def memory_info(self) -> tuple[int, int]:
        result = self._api.cuMemGetInfo()
        self._check(result, "asking for free memory")
        return result[1], result[2]


class CudaPythonStream:
    def __init__(self, driver: Driver) -> None:
        self._api = driver.api
        self._check = driver.check
        self.raw = self._check(self._api.cuStreamCreate(_STREAM_NON_BLOCKING), "creating a stream")
        self.handle = int(self.raw)

    def upload(self, device: int, host: int, nbytes: int) -> None:
        result = self._api.cuMemcpyHtoDAsync(device, host, nbytes, self.raw)
        if result[0]:  # tested here, as in `synchronize`, to spare every run a call
            self._check(result, "copying to the GPU")

    def download(self, host: int, device: int, nbytes: int) -> None:
        result = self._api.cuMemcpyDtoHAsync(host, device, nbytes, self.raw)
        self._check(result, "copying from the GPU")

    def copy(self, target: int, source: int, nbytes: int) -> None:
        result = self._api.cuMemcpyDtoDAsync(target, source, nbytes, self.raw)
        self._check(result, "copying on the GPU")

    def synchronize(self) -> None:
        result = self._api.cuStreamSynchronize(self.raw)
        if result[0]:
            self._check(result, "waiting for the GPU")

    def close(self) -> None:
        self._check(self._api.cuStreamDestroy(self.raw), "destroying a stream")
