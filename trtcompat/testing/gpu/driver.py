"""The driver API. Methods return their results alone; `modules` adds the status."""

from __future__ import annotations

from typing import Any, SupportsInt

import numpy as np

from trtcompat.testing.gpu.kernels import Kernels
from trtcompat.testing.gpu.machine import Machine
from trtcompat.testing.gpu.memory import DEVICE_BASE
from trtcompat.testing.gpu.status import TEXTS, CudaError
from trtcompat.testing.gpu.streams import Capture, Context, Event, Stream, Work
from trtcompat.testing.gpu.types import DRIVER

DEVICE_NAME = b"Simulated GPU"
DEVICE_ATTRIBUTES = {16: 1, 18: 0, 75: 8, 76: 6}  # one multiprocessor, discrete, capability 8.6


def address_of(pointer: Any) -> int:
    """cuda-python takes a number, a handle or a buffer for a pointer."""
    if isinstance(pointer, np.ndarray):
        if not (pointer.flags.c_contiguous or pointer.flags.f_contiguous):
            raise RuntimeError("Failed to retrieve buffer through Buffer Protocol")
        return pointer.ctypes.data
    if pointer is None or hasattr(pointer, "__int__"):
        return int(pointer or 0)
    return np.frombuffer(pointer, np.uint8).ctypes.data


class Devices:
    def __init__(self, machine: Machine, version: int) -> None:
        self.machine = machine
        self.version = version

    def cuInit(self, Flags: int) -> None:
        self.machine.check_device(0)
        self.machine.initialized = True

    def cuDriverGetVersion(self) -> int:
        return self.version

    def cuGetErrorName(self, error: Any) -> bytes:
        return str(error.name).encode()

    def cuGetErrorString(self, error: Any) -> bytes:
        return TEXTS[error.value].encode()

    def cuDeviceGetCount(self) -> int:
        return self.machine.devices

    def cuDeviceGet(self, ordinal: int) -> Any:
        return DRIVER["CUdevice"](self.machine.check_device(ordinal))

    def cuDeviceGetName(self, length: int, dev: SupportsInt) -> bytes:
        self.machine.check_device(dev)
        return DEVICE_NAME.ljust(length, b"\0")[:length]

    def cuDeviceGetAttribute(self, attrib: Any, dev: SupportsInt) -> int:
        self.machine.check_device(dev)
        return DEVICE_ATTRIBUTES[attrib.value]

    def cuDeviceTotalMem(self, dev: SupportsInt) -> int:
        self.machine.check_device(dev)
        return self.machine.memory.capacity


class Contexts(Devices):
    def cuDevicePrimaryCtxRetain(self, dev: SupportsInt) -> Any:
        return DRIVER["CUcontext"](self.machine.retain_primary(dev).handle)

    def cuDevicePrimaryCtxRelease(self, dev: SupportsInt) -> None:
        context = self.machine.primaries.get(int(dev))
        if context is None or not context.retained:
            raise CudaError("INVALID_CONTEXT")
        context.retained -= 1
        if not context.retained:
            self.machine.destroy_context(context)

    def cuCtxCreate(self, flags: int, dev: SupportsInt) -> Any:
        self.machine.stack.append(self.machine.create_context(dev))
        return self.cuCtxGetCurrent()

    def cuCtxDestroy(self, ctx: SupportsInt) -> None:
        context = self.machine.remove(ctx, Context)
        self.machine.destroy_context(context)
        if self.machine.stack[-1:] == [context]:
            self.machine.stack.pop()

    def cuCtxGetCurrent(self) -> Any:
        stack = self.machine.stack
        return DRIVER["CUcontext"](stack[-1].handle if stack else 0)

    def cuCtxSetCurrent(self, ctx: SupportsInt | None) -> None:
        handle = int(ctx or 0)
        self.machine.stack[-1:] = [self.machine.lookup(handle, Context)] if handle else []

    def cuCtxPushCurrent(self, ctx: SupportsInt) -> None:
        self.machine.stack.append(self.machine.lookup(ctx, Context))

    def cuCtxPopCurrent(self) -> Any:
        if not self.machine.stack:
            raise CudaError("INVALID_CONTEXT")
        return DRIVER["CUcontext"](self.machine.stack.pop().handle)

    def cuCtxGetDevice(self) -> Any:
        return DRIVER["CUdevice"](self.machine.context.device)

    def cuCtxSynchronize(self) -> None:
        self.machine.context.synchronize()


class Allocations(Devices):
    def cuMemAlloc(self, bytesize: int) -> Any:
        if bytesize == 0:
            raise CudaError("INVALID_VALUE")
        return DRIVER["CUdeviceptr"](self.machine.allocate(bytesize, pinned=False))

    def cuMemFree(self, dptr: Any) -> None:
        self.machine.free(address_of(dptr), pinned=False)

    def cuMemHostAlloc(self, bytesize: int, Flags: int) -> int:
        return self.machine.allocate(bytesize, pinned=True)

    def cuMemAllocHost(self, bytesize: int) -> int:
        return self.cuMemHostAlloc(bytesize, 0)

    def cuMemFreeHost(self, p: Any) -> None:
        self.machine.free(address_of(p), pinned=True)

    def cuMemHostGetDevicePointer(self, p: Any, Flags: int) -> Any:
        self.machine.memory.view(address_of(p), 1, "INVALID_VALUE")
        return DRIVER["CUdeviceptr"](address_of(p))

    def cuMemGetInfo(self) -> tuple[int, int]:
        memory = self.machine.memory
        return memory.available(self.machine.context.device), memory.capacity

    def cuMemGetAddressRange(self, dptr: SupportsInt) -> tuple[Any, int]:
        start, size = (self._pointer_attributes(dptr)[key] for key in (11, 12))
        return DRIVER["CUdeviceptr"](start), size

    def cuPointerGetAttribute(self, attribute: Any, ptr: SupportsInt) -> int:
        return self._pointer_attributes(ptr)[attribute.value]

    def _pointer_attributes(self, pointer: SupportsInt) -> dict[int, int]:
        block = self.machine.memory.find(int(pointer))
        if block is None:
            raise CudaError("INVALID_VALUE")
        context, kind = block.context, 1 if block.pinned else 2
        return {
            1: context.handle,
            2: kind,
            9: context.device,
            11: block.address,
            12: block.data.size,
        }

    def cuMemcpyAsync(self, dst: Any, src: Any, ByteCount: int, hStream: Any) -> None:
        for buffer in (dst, src):
            if isinstance(buffer, np.ndarray) and buffer.nbytes < ByteCount:
                raise CudaError("INVALID_VALUE")  # real CUDA would overrun the heap
        stream = self.machine.stream(hStream)
        if ByteCount:
            self.machine.copy(address_of(dst), address_of(src), int(ByteCount), stream)

    def cuMemcpyHtoDAsync(self, dstDevice: Any, srcHost: Any, ByteCount: int, hStream: Any) -> None:
        self._check_sides(dstDevice, srcHost, ByteCount)
        self.cuMemcpyAsync(dstDevice, srcHost, ByteCount, hStream)

    def cuMemcpyDtoHAsync(self, dstHost: Any, srcDevice: Any, ByteCount: int, hStream: Any) -> None:
        self._check_sides(srcDevice, dstHost, ByteCount)
        self.cuMemcpyAsync(dstHost, srcDevice, ByteCount, hStream)

    def cuMemcpyDtoDAsync(
        self, dstDevice: Any, srcDevice: Any, ByteCount: int, hStream: Any
    ) -> None:
        for pointer in (dstDevice, srcDevice):
            self._check_sides(pointer, None, ByteCount)
        self.cuMemcpyAsync(dstDevice, srcDevice, ByteCount, hStream)

    def cuMemcpyHtoD(self, dstDevice: Any, srcHost: Any, ByteCount: int) -> None:
        self.cuMemcpyHtoDAsync(dstDevice, srcHost, ByteCount, 0)
        self.machine.context.legacy.synchronize()

    def cuMemcpyDtoH(self, dstHost: Any, srcDevice: Any, ByteCount: int) -> None:
        self.cuMemcpyDtoHAsync(dstHost, srcDevice, ByteCount, 0)
        self.machine.context.legacy.synchronize()

    def cuMemcpyDtoD(self, dstDevice: Any, srcDevice: Any, ByteCount: int) -> None:
        self.cuMemcpyDtoDAsync(dstDevice, srcDevice, ByteCount, 0)

    def cuMemsetD8Async(self, dstDevice: Any, uc: int, N: int, hStream: Any) -> None:
        data = self.machine.memory.view(int(dstDevice), N, "INVALID_VALUE")
        self.machine.stream(hStream).submit(Work(lambda: data.fill(uc)))

    def cuMemsetD8(self, dstDevice: Any, uc: int, N: int) -> None:
        self.cuMemsetD8Async(dstDevice, uc, N, 0)

    def _check_sides(self, device: SupportsInt, host: Any, size: int) -> None:
        self.machine.memory.view(int(device), size, "INVALID_VALUE")
        if address_of(host) >= DEVICE_BASE:
            raise CudaError("INVALID_VALUE")


class Streams(Devices):
    def cuStreamCreate(self, Flags: int) -> Any:
        stream = Stream(self.machine.context, blocking=not int(Flags) & 1)
        stream.context.streams.append(stream)
        return DRIVER["CUstream"](self.machine.register(stream))

    def cuStreamDestroy(self, hStream: SupportsInt) -> None:
        stream = self.machine.remove(hStream, Stream)
        stream.marker()()
        stream.context.streams.remove(stream)

    def cuStreamSynchronize(self, hStream: Any) -> None:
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
        stream.capture = Capture(("GLOBAL", "THREAD_LOCAL", "RELAXED")[mode.value])

    def cuStreamEndCapture(self, hStream: Any) -> Any:
        stream = self.machine.stream(hStream)
        capture, stream.capture = stream.capture, None
        if capture is None:
            raise CudaError("ILLEGAL_STATE")
        self.machine.count("capture")
        if not capture.valid:
            raise CudaError("STREAM_CAPTURE_INVALIDATED")
        return DRIVER["CUgraph"](self.machine.register(capture))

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


class Driver12(Driver):
    cuGraphInstantiate = Graphs.instantiate


class Driver13(Driver12):
    def cuCtxCreate(self, ctxCreateParams: None, flags: int, dev: SupportsInt) -> Any:  # type: ignore[override]
        return super().cuCtxCreate(flags, dev)
