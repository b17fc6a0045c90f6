"""The driver's calls for devices and contexts."""

from __future__ import annotations

from typing import Any, SupportsInt

from trtcompat.testing.gpu.machine import Machine
from trtcompat.testing.gpu.status import TEXTS, CudaError
from trtcompat.testing.gpu.streams import Context
from trtcompat.testing.gpu.types import DRIVER

DEVICE_NAME = b"Simulated GPU"
DEVICE_ATTRIBUTES = {16: 1, 18: 0, 75: 8, 76: 6}  # one multiprocessor, discrete, capability 8.6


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

    def cuDeviceGetPCIBusId(self, length: int, dev: SupportsInt) -> bytes:
        return (b"0000:%02X:00.0" % (self.machine.check_device(dev) + 1)).ljust(length, b"\0")

    def cuProfilerStart(self) -> None:
        """There is no profiler to tell."""

    cuProfilerStop = cuProfilerStart

    def cuDeviceGetAttribute(self, attrib: Any, dev: SupportsInt) -> int:
        self.machine.check_device(dev)
        return DEVICE_ATTRIBUTES[attrib.value]

    def cuDeviceComputeCapability(self, dev: SupportsInt) -> tuple[int, int]:
        self.machine.check_device(dev)
        return DEVICE_ATTRIBUTES[75], DEVICE_ATTRIBUTES[76]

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

    def cuDevicePrimaryCtxGetState(self, dev: SupportsInt) -> tuple[int, int]:
        context = self.machine.primaries.get(self.machine.check_device(dev))
        return 0, int(context is not None and context.alive)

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
