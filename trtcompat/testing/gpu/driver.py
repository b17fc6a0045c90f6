"""The driver API. Methods return their results alone; `modules` adds the status."""

from __future__ import annotations

from typing import Any, SupportsInt

from trtcompat.testing.gpu.allocations import Allocations
from trtcompat.testing.gpu.devices import Contexts, Devices
from trtcompat.testing.gpu.kernels import Kernels
from trtcompat.testing.gpu.status import CudaError
from trtcompat.testing.gpu.streams import Capture, Event, Stream, Work
from trtcompat.testing.gpu.types import DRIVER

CAPTURE_MODES = ("GLOBAL", "THREAD_LOCAL", "RELAXED")


class Streams(Devices):
    def cuStreamCreate(self, Flags: int) -> Any:
        stream = Stream(self.machine.context, blocking=not int(Flags) & 1)
        stream.context.streams.append(stream)
        return DRIVER["CUstream"](self.machine.register(stream))

    def cuStreamDestroy(self, hStream: SupportsInt) -> None:
        stream = self.machine.remove(hStream, Stream)
        stream.marker()()
        stream.context.streams.remove(stream)

    def cuStreamGetCtx(self, hStream: Any) -> Any:
        return DRIVER["CUcontext"](self.machine.any_stream(hStream).context.handle)

    def cuStreamSynchronize(self, hStream: Any) -> None:
        self.machine.refuse_while_capturing()
        self.machine.any_stream(hStream).synchronize()

    def cuStreamQuery(self, hStream: Any) -> None:
        busy = bool(self.machine.any_stream(hStream).pending)
        self.cuStreamSynchronize(hStream)  # so that polling ends
        if busy:
            raise CudaError("NOT_READY")

    def cuStreamWaitEvent(self, hStream: Any, hEvent: SupportsInt, Flags: int) -> None:
        self.machine.stream(hStream).submit(Work(self.machine.lookup(hEvent, Event).finish))

    def cuEventCreate(self, Flags: int) -> Any:
        event = Event(self.machine.context.legacy, timed=not int(Flags) & 2)
        return DRIVER["CUevent"](self.machine.register(event))

    def cuEventDestroy(self, hEvent: SupportsInt) -> None:
        self.machine.remove(hEvent, Event)

    def cuEventRecord(self, hEvent: SupportsInt, hStream: Any) -> None:
        self.machine.lookup(hEvent, Event).record(self.machine.stream(hStream))

    def cuEventSynchronize(self, hEvent: SupportsInt) -> None:
        event = self.machine.lookup(hEvent, Event)
        event.finish()
        event.stream.raise_failure()

    def cuEventQuery(self, hEvent: SupportsInt) -> None:
        busy = self.machine.lookup(hEvent, Event).reached_at == []
        self.machine.refuse_while_capturing()
        self.cuEventSynchronize(hEvent)
        if busy:
            raise CudaError("NOT_READY")

    def cuEventElapsedTime(self, hStart: SupportsInt, hEnd: SupportsInt) -> float:
        start, end = (self.machine.lookup(handle, Event) for handle in (hStart, hEnd))
        if not (start.timed and end.timed) or start.reached_at is None or end.reached_at is None:
            raise CudaError("INVALID_HANDLE")
        if not (start.reached_at and end.reached_at):
            raise CudaError("NOT_READY")
        return (end.reached_at[0] - start.reached_at[0]) * 1000


class Graphs(Devices):
    def cuStreamBeginCapture(self, hStream: Any, mode: Any) -> None:
        stream = self.machine.stream(hStream)
        if stream is stream.context.legacy:
            raise CudaError("STREAM_CAPTURE_UNSUPPORTED")
        if stream.capture:
            raise CudaError("ILLEGAL_STATE")
        stream.capture = Capture(CAPTURE_MODES[mode.value])
        stream.capture.handle = self.machine.register(stream.capture)

    def cuThreadExchangeStreamCaptureMode(self, mode: Any) -> Any:
        before = self.machine.exchange_capture_mode(CAPTURE_MODES[mode.value])
        return DRIVER["CUstreamCaptureMode"](CAPTURE_MODES.index(before))

    def capture_info(self, hStream: Any) -> tuple[Any, int, Any]:
        """The status, a number for the capture, and its graph."""
        capture = self.machine.any_stream(hStream).capture
        handle = capture.handle if capture else 0
        return self.cuStreamIsCapturing(hStream), handle, DRIVER["CUgraph"](handle)

    def cuStreamIsCapturing(self, hStream: Any) -> Any:
        stream = self.machine.any_stream(hStream)
        capture, context = stream.capture, stream.context
        if stream is context.legacy and any(s.blocking and s.capture for s in context.streams):
            raise CudaError("STREAM_CAPTURE_IMPLICIT")
        return DRIVER["CUstreamCaptureStatus"](0 if capture is None else 1 if capture.valid else 2)

    def cuStreamEndCapture(self, hStream: Any) -> Any:
        stream = self.machine.stream(hStream)
        capture, stream.capture = stream.capture, None
        if capture is None:
            raise CudaError("ILLEGAL_STATE")
        self.machine.remove(capture.handle, Capture)
        self.machine.count("capture")
        if not capture.valid:
            raise CudaError("STREAM_CAPTURE_INVALIDATED")
        self.machine.objects[capture.handle] = capture
        return DRIVER["CUgraph"](capture.handle)

    def instantiate(self, hGraph: SupportsInt, flags: int) -> Any:
        work = tuple(self.machine.lookup(hGraph, Capture).work)
        return DRIVER["CUgraphExec"](self.machine.register(work))

    def cuGraphLaunch(self, hGraphExec: SupportsInt, hStream: Any) -> None:
        stream = self.machine.stream(hStream)
        for work in self.machine.lookup(hGraphExec, tuple):
            stream.submit(work)

    def cuGraphDestroy(self, hGraph: SupportsInt) -> None:
        self.machine.remove(hGraph, Capture)

    def cuGraphExecDestroy(self, hGraphExec: SupportsInt) -> None:
        self.machine.remove(hGraphExec, tuple)


class Driver(Contexts, Allocations, Streams, Graphs, Kernels):
    """What every release has."""


class Driver11(Driver):
    cuGraphInstantiateWithFlags = Graphs.instantiate

    def cuStreamGetCaptureInfo(self, hStream: Any) -> tuple[Any, int]:
        return self.capture_info(hStream)[:2]


class Driver12(Driver):
    cuGraphInstantiate = Graphs.instantiate

    def cuStreamGetCaptureInfo(self, hStream: Any) -> tuple[Any, int, Any, Any, int]:
        return (*self.capture_info(hStream), [], 0)


class Driver13(Driver):
    cuGraphInstantiate = Graphs.instantiate

    def cuStreamGetCaptureInfo(self, hStream: Any) -> tuple[Any, int, Any, Any, Any, int]:
        return (*self.capture_info(hStream), [], [], 0)

    def cuCtxCreate(self, ctxCreateParams: None, flags: int, dev: SupportsInt) -> Any:  # type: ignore[override]
        return super().cuCtxCreate(flags, dev)
