"""The driver's calls for memory."""

from __future__ import annotations

from typing import Any, SupportsInt

import numpy as np

from trtcompat.testing.gpu.devices import Devices
from trtcompat.testing.gpu.memory import DEVICE_BASE, Kind
from trtcompat.testing.gpu.status import CudaError
from trtcompat.testing.gpu.streams import Work
from trtcompat.testing.gpu.types import DRIVER


def address_of(pointer: Any) -> int:
    """cuda-python takes a number, a handle or a buffer for a pointer."""
    if isinstance(pointer, np.ndarray):
        if not (pointer.flags.c_contiguous or pointer.flags.f_contiguous):
            raise RuntimeError("Failed to retrieve buffer through Buffer Protocol")
        return pointer.ctypes.data
    if pointer is None or hasattr(pointer, "__int__"):
        return int(pointer or 0)
    return np.frombuffer(pointer, np.uint8).ctypes.data


class Allocations(Devices):
    def cuMemAlloc(self, bytesize: int) -> Any:
        if bytesize == 0:
            raise CudaError("INVALID_VALUE")
        return DRIVER["CUdeviceptr"](self.machine.allocate(bytesize, Kind.DEVICE))

    def cuMemAllocManaged(self, bytesize: int, flags: int) -> Any:
        if bytesize == 0 or int(flags) not in (1, 2):
            raise CudaError("INVALID_VALUE")
        return DRIVER["CUdeviceptr"](self.machine.allocate(bytesize, Kind.MANAGED))

    def cuStreamAttachMemAsync(self, hStream: Any, dptr: Any, length: int, flags: int) -> None:
        self.machine.stream(hStream)
        if not self._pointer_attributes(dptr)[8]:
            raise CudaError("INVALID_VALUE")

    def cuMemFree(self, dptr: Any) -> None:
        self.machine.free(address_of(dptr), Kind.DEVICE, Kind.MANAGED)

    def cuMemHostAlloc(self, bytesize: int, Flags: int) -> int:
        return self.machine.allocate(bytesize, Kind.PINNED)

    def cuMemAllocHost(self, bytesize: int) -> int:
        return self.cuMemHostAlloc(bytesize, 0)

    def cuMemFreeHost(self, p: Any) -> None:
        self.machine.free(address_of(p), Kind.PINNED)

    def cuMemHostRegister(self, p: Any, bytesize: int, Flags: int) -> None:
        self.machine.memory.register(address_of(p), bytesize, self.machine.context)

    def cuMemHostUnregister(self, p: Any) -> None:
        self.machine.free(address_of(p), Kind.REGISTERED)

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
        context, managed = block.context, block.kind is Kind.MANAGED
        return {
            1: context.handle,
            2: 1 if block.pinned and not managed else 2,
            8: managed,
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
        self._fill(dstDevice, np.uint8(uc), N, hStream)

    def cuMemsetD16Async(self, dstDevice: Any, us: int, N: int, hStream: Any) -> None:
        self._fill(dstDevice, np.uint16(us), N, hStream)

    def cuMemsetD32Async(self, dstDevice: Any, ui: int, N: int, hStream: Any) -> None:
        self._fill(dstDevice, np.uint32(ui), N, hStream)

    def cuMemsetD8(self, dstDevice: Any, uc: int, N: int) -> None:
        self.cuMemsetD8Async(dstDevice, uc, N, 0)

    def cuMemsetD16(self, dstDevice: Any, us: int, N: int) -> None:
        self.cuMemsetD16Async(dstDevice, us, N, 0)

    def cuMemsetD32(self, dstDevice: Any, ui: int, N: int) -> None:
        self.cuMemsetD32Async(dstDevice, ui, N, 0)

    def _fill(self, target: SupportsInt, value: np.generic, count: int, stream: Any) -> None:
        data = self.machine.memory.view(int(target), count * value.itemsize, "INVALID_VALUE")
        self.machine.stream(stream).submit(Work(lambda: data.view(value.dtype).fill(value)))

    def _check_sides(self, device: SupportsInt, host: Any, size: int) -> None:
        self.machine.memory.view(int(device), size, "INVALID_VALUE")
        if address_of(host) >= DEVICE_BASE:
            raise CudaError("INVALID_VALUE")
