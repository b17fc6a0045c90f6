"""The handle classes, enums and constants of cuda-python that the simulator knows."""

from __future__ import annotations

import enum
from typing import Any

from trtcompat.testing.gpu.status import STATUSES


class Handle:
    def __init__(self, init_value: int = 0) -> None:
        self._value = int(init_value)

    def __int__(self) -> int:
        return self._value

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self._value:#x}>"


def _handles(names: str) -> dict[str, Any]:
    return {name: type(name, (Handle,), {}) for name in names.split()}


def _enum(name: str, prefix: str, **members: int) -> dict[str, Any]:
    make: Any = enum.IntEnum
    return {name: make(name, {prefix + member: value for member, value in members.items()})}


DRIVER: dict[str, Any] = {
    **_handles("CUcontext CUdevice CUdeviceptr CUevent CUgraph CUgraphExec CUstream"),
    **_handles("CUfunction CUmodule"),
    **_enum("CUresult", "CUDA_", SUCCESS=0, **{f"ERROR_{k}": v[0] for k, v in STATUSES.items()}),
    **_enum("CUctx_flags", "CU_CTX_", SCHED_AUTO=0, SCHED_BLOCKING_SYNC=4, MAP_HOST=8),
    **_enum("CUevent_flags", "CU_EVENT_", DEFAULT=0, BLOCKING_SYNC=1, DISABLE_TIMING=2),
    **_enum("CUmemAttach_flags", "CU_MEM_ATTACH_", GLOBAL=1, HOST=2, SINGLE=4),
    **_enum("CUmemorytype", "CU_MEMORYTYPE_", HOST=1, DEVICE=2, ARRAY=3, UNIFIED=4),
    **_enum("CUstream_flags", "CU_STREAM_", DEFAULT=0, NON_BLOCKING=1),
    **_enum("CUstreamCaptureMode", "CU_STREAM_CAPTURE_MODE_", GLOBAL=0, THREAD_LOCAL=1, RELAXED=2),
    **_enum("CUstreamCaptureStatus", "CU_STREAM_CAPTURE_STATUS_", NONE=0, ACTIVE=1, INVALIDATED=2),
    **_enum(
        "CUpointer_attribute",
        "CU_POINTER_ATTRIBUTE_",
        CONTEXT=1,
        MEMORY_TYPE=2,
        IS_MANAGED=8,
        DEVICE_ORDINAL=9,
        RANGE_START_ADDR=11,
        RANGE_SIZE=12,
    ),
    **_enum(
        "CUdevice_attribute",
        "CU_DEVICE_ATTRIBUTE_",
        MULTIPROCESSOR_COUNT=16,
        INTEGRATED=18,
        COMPUTE_CAPABILITY_MAJOR=75,
        COMPUTE_CAPABILITY_MINOR=76,
    ),
    "CU_MEMHOSTALLOC_PORTABLE": 1,
    "CU_MEMHOSTALLOC_DEVICEMAP": 2,
    "CU_MEMHOSTALLOC_WRITECOMBINED": 4,
    "CU_STREAM_LEGACY": 1,
    "CU_STREAM_PER_THREAD": 2,
}

RUNTIME: dict[str, Any] = {
    **_handles("cudaEvent_t cudaGraph_t cudaGraphExec_t cudaGraphNode_t cudaStream_t"),
    **_enum("cudaError_t", "cuda", Success=0, **{f"Error{v[1]}": v[0] for v in STATUSES.values()}),
    **_enum("cudaStreamCaptureMode", "cudaStreamCaptureMode", Global=0, ThreadLocal=1, Relaxed=2),
    **_enum(
        "cudaDeviceAttr",
        "cudaDevAttr",
        MultiProcessorCount=16,
        Integrated=18,
        ComputeCapabilityMajor=75,
        ComputeCapabilityMinor=76,
    ),
    **_enum(
        "cudaMemcpyKind",
        "cudaMemcpy",
        HostToHost=0,
        HostToDevice=1,
        DeviceToHost=2,
        DeviceToDevice=3,
        Default=4,
    ),
    "cudaEventDefault": 0,
    "cudaEventDisableTiming": 2,
    "cudaHostAllocDefault": 0,
    "cudaHostAllocMapped": 2,
    "cudaHostRegisterDefault": 0,
    "cudaMemAttachGlobal": 1,
    "cudaStreamDefault": 0,
    "cudaStreamNonBlocking": 1,
}
