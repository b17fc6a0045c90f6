"""Checked calls into the CUDA driver, for what pycuda lacks and both providers need.

`api` is cuda-python's driver module, or `ctypes_driver`'s copy of its calling convention: every
call returns a tuple with the status first, and only success is 0.
"""

from __future__ import annotations

import gc
from typing import Any, Callable

from trtcompat.cuda.failures import cuda_failed, out_of_memory
from trtcompat.errors import TrtCompatError

_OUT_OF_MEMORY = 2
_HOST_MEMORY = 1
_EVENT_DISABLE_TIMING = 2
LEGACY_STREAM = 1


class Driver:
    def __init__(self, api: Any) -> None:
        self.api = api

    def check(self, result: tuple[Any, ...], doing: str) -> Any:
        """The call's value, if it has one."""
        if result[0]:
            raise self.failure(result[0], doing)
        return result[-1]

    def failure(self, status: Any, doing: str) -> TrtCompatError:
        if int(status) == _OUT_OF_MEMORY:
            return out_of_memory(doing)
        return cuda_failed(doing, self.status_name(status))

    def status_name(self, status: Any) -> str:
        failed, name = self.api.cuGetErrorName(status)
        return f"status {int(status)}" if failed else str(name.decode())

    def capture(self, stream: Any, enqueue: Callable[[], object]) -> CudaGraph:
        """Record what `enqueue` puts on the stream, without running it."""
        api = self.api
        # Thread-local, so that calls which cannot be recorded fail here but not in other threads.
        mode = api.CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_THREAD_LOCAL
        recording, collecting = None, gc.isenabled()
        try:
            try:
                gc.disable()  # a destructor that freed GPU memory would spoil the capture
                self.check(api.cuStreamBeginCapture(stream, mode), "starting a graph capture")
                enqueue()
            finally:
                ended = api.cuStreamEndCapture(stream)
                recording = None if ended[0] else ended[1]
            self.check(ended, "capturing a graph")
            # cuda-python 12 gave this call the shorter name, which in 11 takes other arguments.
            instantiate = (
                getattr(api, "cuGraphInstantiateWithFlags", None) or api.cuGraphInstantiate
            )
            return CudaGraph(
                self, self.check(instantiate(recording, 0), "preparing a graph"), stream
            )
        finally:
            if collecting:
                gc.enable()
            if recording is not None:
                self.check(api.cuGraphDestroy(recording), "destroying a graph")

    def abandon_capture(self, stream: Any) -> None:
        """End a capture that Ctrl-C kept from ending. Without one, the call fails harmlessly."""
        failed, recording = self.api.cuStreamEndCapture(stream)
        if not failed:
            self.check(self.api.cuGraphDestroy(recording), "destroying a graph")

    def wait_for_stream(self, stream: Any, producer: int) -> None:
        """Make later work on `stream` wait for what is now queued on `producer`."""
        api = self.api
        if not api.cuStreamQuery(producer)[0]:  # it has finished
            return
        doing = "waiting for the stream of a device array"
        event = self.check(api.cuEventCreate(_EVENT_DISABLE_TIMING), doing)
        try:
            self.check(api.cuEventRecord(event, producer), doing)
            self.check(api.cuStreamWaitEvent(stream, event, 0), doing)
        finally:
            self.check(api.cuEventDestroy(event), doing)

    def is_pinned(self, host_address: int) -> bool:
        return self._pointer_attribute("MEMORY_TYPE", host_address) == _HOST_MEMORY

    def device_of(self, address: int) -> int | None:
        """None if CUDA does not know the address."""
        return self._pointer_attribute("DEVICE_ORDINAL", address)

    def wait_if_foreign(self, address: int) -> bool:
        """Wait for the context that owns the address, unless it is the current one."""
        api = self.api
        doing = "waiting for the context of a device array"
        owner = self._pointer_attribute("CONTEXT", address)
        if not owner or owner == int(self.check(api.cuCtxGetCurrent(), doing)):
            return False
        self.check(api.cuCtxPushCurrent(owner), doing)
        try:
            self.check(api.cuCtxSynchronize(), doing)
        finally:
            self.check(api.cuCtxPopCurrent(), doing)
        return True

    def _pointer_attribute(self, name: str, address: int) -> int | None:
        attribute = getattr(self.api.CUpointer_attribute, f"CU_POINTER_ATTRIBUTE_{name}")
        unknown, value = self.api.cuPointerGetAttribute(attribute, address)
        return None if unknown else int(value)


class CudaGraph:
    """Recorded work, ready to be replayed on its stream."""

    def __init__(self, driver: Driver, executable: Any, stream: Any) -> None:
        self._driver = driver
        self._launch = driver.api.cuGraphLaunch
        self._executable = executable
        self._stream = stream
        self.launches = 0

    def launch(self) -> None:
        (status,) = self._launch(self._executable, self._stream)
        if status:
            raise self._driver.failure(status, "launching a graph")
        self.launches += 1

    def close(self) -> None:
        destroyed = self._driver.api.cuGraphExecDestroy(self._executable)
        self._driver.check(destroyed, "destroying a graph")
