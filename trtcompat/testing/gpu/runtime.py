"""The runtime API, written over the driver API as NVIDIA's is."""

from __future__ import annotations

from types import SimpleNamespace
from typing import Any

from trtcompat.testing.gpu.devices import DEVICE_ATTRIBUTES, DEVICE_NAME
from trtcompat.testing.gpu.driver import Driver
from trtcompat.testing.gpu.memory import Kind
from trtcompat.testing.gpu.types import RUNTIME

# Calls that differ from the driver's in name alone.
RENAMED = {
    "cudaDeviceGetAttribute": "cuDeviceGetAttribute",
    "cudaDeviceSynchronize": "cuCtxSynchronize",
    "cudaDriverGetVersion": "cuDriverGetVersion",
    "cudaEventDestroy": "cuEventDestroy",
    "cudaEventElapsedTime": "cuEventElapsedTime",
    "cudaEventQuery": "cuEventQuery",
    "cudaEventRecord": "cuEventRecord",
    "cudaEventSynchronize": "cuEventSynchronize",
    "cudaFree": "cuMemFree",
    "cudaFreeHost": "cuMemFreeHost",
    "cudaGetErrorName": "cuGetErrorName",
    "cudaGetErrorString": "cuGetErrorString",
    "cudaGraphDestroy": "cuGraphDestroy",
    "cudaGraphExecDestroy": "cuGraphExecDestroy",
    "cudaGraphLaunch": "cuGraphLaunch",
    "cudaHostAlloc": "cuMemHostAlloc",
    "cudaHostRegister": "cuMemHostRegister",
    "cudaHostUnregister": "cuMemHostUnregister",
    "cudaMallocHost": "cuMemAllocHost",
    "cudaMemGetInfo": "cuMemGetInfo",
    "cudaMemset": "cuMemsetD8",
    "cudaMemsetAsync": "cuMemsetD8Async",
    "cudaProfilerStart": "cuProfilerStart",
    "cudaProfilerStop": "cuProfilerStop",
    "cudaRuntimeGetVersion": "cuDriverGetVersion",
    "cudaStreamAttachMemAsync": "cuStreamAttachMemAsync",
    "cudaStreamBeginCapture": "cuStreamBeginCapture",
    "cudaStreamDestroy": "cuStreamDestroy",
    "cudaStreamGetCaptureInfo": "cuStreamGetCaptureInfo",
    "cudaStreamIsCapturing": "cuStreamIsCapturing",
    "cudaStreamQuery": "cuStreamQuery",
    "cudaStreamSynchronize": "cuStreamSynchronize",
    "cudaStreamWaitEvent": "cuStreamWaitEvent",
}


class Runtime:
    """CUDA 11."""

    def __init__(self, driver: Driver) -> None:
        self.driver = driver
        self.machine = driver.machine
        for name, original in RENAMED.items():
            setattr(self, name, getattr(driver, original))

    def cudaGetDeviceCount(self) -> int:
        return self.machine.devices

    def cudaGetDevice(self) -> int:
        return self.machine.context.device

    def cudaGetDeviceProperties(self, device: int) -> SimpleNamespace:
        major, minor = self.driver.cuDeviceComputeCapability(device)
        return SimpleNamespace(
            name=DEVICE_NAME,
            major=major,
            minor=minor,
            multiProcessorCount=DEVICE_ATTRIBUTES[16],
            integrated=DEVICE_ATTRIBUTES[18],
            totalGlobalMem=self.driver.cuDeviceTotalMem(device),
        )

    def cudaSetDevice(self, device: int) -> None:
        self.machine.stack[-1:] = [self.machine.retain_primary(device)]

    def cudaMalloc(self, size: int) -> int:
        return self.machine.allocate(size, Kind.DEVICE)

    def cudaMallocAsync(self, size: int, hStream: Any) -> int:
        return self.machine.memory.allocate(size, self.machine.stream(hStream).context, Kind.DEVICE)

    def cudaMallocManaged(self, size: int, flags: int) -> int:
        return int(self.driver.cuMemAllocManaged(size, flags))

    def cudaHostGetDevicePointer(self, pHost: Any, flags: int) -> int:
        return int(self.driver.cuMemHostGetDevicePointer(pHost, flags))

    def cudaFreeAsync(self, devPtr: Any, hStream: Any) -> None:
        self.driver.cuMemFree(devPtr)

    def cudaMemcpyAsync(self, dst: Any, src: Any, count: int, kind: Any, stream: Any) -> None:
        driver = self.driver
        copies: dict[int, Any] = {
            1: driver.cuMemcpyHtoDAsync,
            2: driver.cuMemcpyDtoHAsync,
            3: driver.cuMemcpyDtoDAsync,
        }
        copies.get(kind.value, driver.cuMemcpyAsync)(dst, src, count, stream)

    def cudaMemcpy(self, dst: Any, src: Any, count: int, kind: Any) -> None:
        self.cudaMemcpyAsync(dst, src, count, kind, 0)
        self.driver.cuStreamSynchronize(0)

    def cudaStreamCreate(self) -> Any:
        return self.cudaStreamCreateWithFlags(0)

    def cudaStreamCreateWithFlags(self, flags: int) -> Any:
        return RUNTIME["cudaStream_t"](self.driver.cuStreamCreate(flags))

    def cudaEventCreate(self) -> Any:
        return self.cudaEventCreateWithFlags(0)

    def cudaEventCreateWithFlags(self, flags: int) -> Any:
        return RUNTIME["cudaEvent_t"](self.driver.cuEventCreate(flags))

    def cudaStreamEndCapture(self, stream: Any) -> Any:
        return RUNTIME["cudaGraph_t"](self.driver.cuStreamEndCapture(stream))

    def cudaGraphInstantiateWithFlags(self, graph: Any, flags: int) -> Any:
        return RUNTIME["cudaGraphExec_t"](self.driver.instantiate(graph, flags))

    def cudaGraphInstantiate(
        self, graph: Any, pLogBuffer: bytes, bufferSize: int
    ) -> tuple[Any, Any]:
        return self.cudaGraphInstantiateWithFlags(graph, 0), RUNTIME["cudaGraphNode_t"]()


class Runtime12(Runtime):
    """CUDA 12 and 13."""

    def cudaGraphInstantiate(self, graph: Any, flags: int) -> Any:  # type: ignore[override]
        return self.cudaGraphInstantiateWithFlags(graph, flags)
