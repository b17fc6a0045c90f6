"""Reading a program's buffers, in its own CUDA context and in the order of its own stream."""

from __future__ import annotations

import contextlib
import importlib
from typing import Any, Iterator

from trtcompat.cuda.callers_driver import callers_driver
from trtcompat.cuda.driver import Driver
from trtcompat.dtypes import Array
from trtcompat.errors import SetupError, TrtCompatError

_DOING = "reading a buffer to record it"


class DriverMemory:
    def __init__(self, driver: Driver) -> None:
        self._api, self._check = driver.api, driver.check

    def is_capturing(self, stream: int) -> bool:
        failed, status = self._api.cuStreamIsCapturing(stream)
        return not failed and bool(int(status))

    def read(self, array: Array, address: int, stream: int) -> bool:
        """False if CUDA refuses, as it does when the buffer is shorter than the array."""
        api = self._api
        with contextlib.suppress(TrtCompatError), self._in_a_context(address):
            self._check(api.cuMemcpyAsync(array.ctypes.data, address, array.nbytes, stream), _DOING)
            self._check(api.cuStreamSynchronize(stream), _DOING)
            return True
        return False

    @contextlib.contextmanager
    def _in_a_context(self, address: int) -> Iterator[None]:
        """A thread that uses the CUDA runtime has none until its first call."""
        api = self._api
        with contextlib.ExitStack() as stack:
            if not int(self._check(api.cuCtxGetCurrent(), _DOING) or 0):
                attribute = api.CUpointer_attribute.CU_POINTER_ATTRIBUTE_CONTEXT
                owner = self._check(api.cuPointerGetAttribute(attribute, address), _DOING)
                self._check(api.cuCtxPushCurrent(owner), _DOING)
                stack.callback(api.cuCtxPopCurrent)
            yield


class PycudaMemory:
    """For where the driver cannot be reached otherwise. pycuda has no graphs."""

    def __init__(self, api: Any) -> None:
        self._api = api

    def is_capturing(self, stream: int) -> bool:
        return False

    def read(self, array: Array, address: int, stream: int) -> bool:
        with contextlib.suppress(self._api.Error):
            self._api.Context.synchronize()
            self._api.memcpy_dtoh(array, address)
            return True
        return False


def find_memory() -> DriverMemory | PycudaMemory:
    try:
        return DriverMemory(callers_driver())
    except SetupError:
        with contextlib.suppress(ImportError):
            return PycudaMemory(importlib.import_module("pycuda.driver"))
        raise
