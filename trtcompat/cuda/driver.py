"""Checked calls into the CUDA driver, for what pycuda lacks and both providers need.

`api` is cuda-python's driver module, or `ctypes_driver`'s copy of its calling convention: every
call returns a tuple with the status first, and only success is 0.
"""

from __future__ import annotations

import ctypes
import functools
import gc
import weakref
from typing import Any, Callable

from trtcompat.cuda.failures import cuda_failed, out_of_memory
from trtcompat.errors import TrtCompatError

_OUT_OF_MEMORY = 2
_NO_CONTEXT = 201
_HOST_MEMORY = 1
_EVENT_DISABLE_TIMING = 2
_CAPTURE_THREAD_LOCAL = 1
_CAPTURE_RELAXED = 2
_CAPTURE_INVALIDATED = 2
LEGACY_STREAM = 1
PER_THREAD_STREAM = 2


class Driver:
    """`library` is the same driver through ctypes, where `api` is a compiled module."""

    def __init__(self, api: Any, library: ctypes.PyDLL | None = None) -> None:
        self.api = api
        self.library = library

    def mode_switch(self, mode: int = _CAPTURE_RELAXED) -> Callable[[], object]:
        """A function that gives its thread the capture mode, and called again, the former one."""
        if self.library is not None:
            exchange = self.library.cuThreadExchangeStreamCaptureMode
            return functools.partial(exchange, ctypes.byref(ctypes.c_int(mode)))
        other = self.api.CUstreamCaptureMode(mode)

        def switch() -> None:
            nonlocal other
            other = self.api.cuThreadExchangeStreamCaptureMode(other)[1]

        return switch

    def holding_the_gil(self, name: str, *handles: Any) -> Callable[[], int]:
        """A call that does not wait for the GPU, ready to be made. It gives its status."""
        if self.library is None:
            return lambda: int(getattr(self.api, name)(*handles)[0])
        pointers = (ctypes.c_void_p(int(handle)) for handle in handles)
        return functools.partial(getattr(self.library, name), *pointers)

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
        failed, name = self.api.cuGetErrorName(self.api.CUresult(status))
        return f"status {int(status)}" if failed else str(name.decode())

    def capture(self, stream: Any, enqueue: Callable[[], object], home: Any = None) -> CudaGraph:
        """Record what `enqueue` puts on the stream, to be run on `home` or else on that stream."""
        api = self.api
        # Thread-local, so that calls which cannot be recorded fail here but not in other threads.
        mode = api.CUstreamCaptureMode(_CAPTURE_THREAD_LOCAL)
        recording, collecting = None, gc.isenabled()
        switch_mode = self.mode_switch(_CAPTURE_THREAD_LOCAL)
        try:
            try:
                switch_mode()
                gc.disable()  # a destructor that freed GPU memory would spoil the capture
                self.check(api.cuStreamBeginCapture(stream, mode), "starting a graph capture")
                enqueue()
            finally:
                ended = api.cuStreamEndCapture(stream)
                recording = None if ended[0] else ended[1]
                switch_mode()
            self.check(ended, "capturing a graph")
            # cuda-python 12 gave this call the shorter name, which in 11 takes other arguments.
            instantiate = (
                getattr(api, "cuGraphInstantiateWithFlags", None) or api.cuGraphInstantiate
            )
            executable = self.check(instantiate(recording, 0), "preparing a graph")
            return CudaGraph(self, executable, stream if home is None else home)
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

    def capture_on(self, stream: int) -> int | None:
        """The number of the capture that is recording the stream, if any is."""
        if stream == LEGACY_STREAM:
            return None
        result = self.api.cuStreamGetCaptureInfo(stream)
        if result[0]:
            if int(result[0]) == _NO_CONTEXT:  # so this thread's default stream is not in use
                return None
            raise self.failure(result[0], "asking about the given stream")
        return int(result[2]) if result[1] else None

    def is_capture_spoilt(self, stream: int) -> bool:
        failed, *status = self.api.cuStreamIsCapturing(stream)
        return not failed and int(status[0]) == _CAPTURE_INVALIDATED

    def copy(self, target: int, source: int, nbytes: int, stream: Any) -> None:
        self.check(self.api.cuMemcpyAsync(target, source, nbytes, stream), "copying on the GPU")

    def wait_for_stream(self, stream: Any, producer: int) -> None:
        """Make later work on `stream` wait for what is now queued on `producer`."""
        if self.api.cuStreamQuery(producer)[0]:  # it has not finished
            self.order(stream, after=producer, event=Event(self))

    def order(self, stream: Any, *, after: int, event: Event) -> None:
        event.record(after)
        event.hold_back(stream)

    def free(self, address: int) -> None:
        self.check(self.api.cuMemFree(address), "freeing device memory")

    def wait_for_context(self) -> None:
        """Freeing memory waits for every stream, and unlike cuCtxSynchronize spoils no capture."""
        self.free(self.check(self.api.cuMemAlloc(1), "waiting for the GPU"))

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
            self.wait_for_context()
        finally:
            self.check(api.cuCtxPopCurrent(), doing)
        return True

    def _pointer_attribute(self, name: str, address: int) -> int | None:
        attribute = getattr(self.api.CUpointer_attribute, f"CU_POINTER_ATTRIBUTE_{name}")
        unknown, value = self.api.cuPointerGetAttribute(attribute, address)
        return None if unknown else int(value)


class Event:
    """A point in a stream's work, which recording again moves on."""

    def __init__(self, driver: Driver) -> None:
        self._api, self._check = driver.api, driver.check
        self._event = self._check(self._api.cuEventCreate(_EVENT_DISABLE_TIMING), "making an event")
        weakref.finalize(self, self._api.cuEventDestroy, self._event).atexit = False

    def record(self, stream: Any) -> None:
        result = self._api.cuEventRecord(self._event, stream)
        if result[0]:
            self._check(result, "marking a stream's work")

    def hold_back(self, stream: Any) -> None:
        """Later work on the stream waits for the event. The host does not."""
        self._check(self._api.cuStreamWaitEvent(stream, self._event, 0), "ordering two streams")

    def is_reached(self) -> bool:
        return not self._api.cuEventQuery(self._event)[0]

    def synchronize(self) -> None:
        self._check(self._api.cuEventSynchronize(self._event), "waiting for the GPU")


class CudaGraph:
    """Recorded work, ready to be replayed, by default on its runner's stream."""

    def __init__(self, driver: Driver, executable: Any, stream: Any) -> None:
        self.driver = driver
        self._launch = driver.api.cuGraphLaunch
        self.executable = executable
        self._stream = stream
        self.launches = 0

    def launch(self, stream: int = 0) -> None:
        (status,) = self._launch(self.executable, stream or self._stream)
        if status:
            raise self.driver.failure(status, "launching a graph")
        self.launches += 1

    def close(self) -> None:
        destroyed = self.driver.api.cuGraphExecDestroy(self.executable)
        self.driver.check(destroyed, "destroying a graph")
