"""CUDA's status codes, and the exception that carries one inside the simulator."""

from __future__ import annotations

import sys

# The driver's name without its prefix: (number, the runtime's name, text).
STATUSES = {
    "INVALID_VALUE": (1, "InvalidValue", "invalid argument"),
    "OUT_OF_MEMORY": (2, "MemoryAllocation", "out of memory"),
    "NOT_INITIALIZED": (3, "InitializationError", "initialization error"),
    "DEINITIALIZED": (4, "CudartUnloading", "driver shutting down"),
    "NO_DEVICE": (100, "NoDevice", "no CUDA-capable device is detected"),
    "INVALID_DEVICE": (101, "InvalidDevice", "invalid device ordinal"),
    "INVALID_CONTEXT": (201, "DeviceUninitialized", "invalid device context"),
    "INVALID_HANDLE": (400, "InvalidResourceHandle", "invalid resource handle"),
    "ILLEGAL_STATE": (
        401,
        "IllegalState",
        "the operation cannot be performed in the present state",
    ),
    "NOT_READY": (600, "NotReady", "device not ready"),
    "ILLEGAL_ADDRESS": (700, "IllegalAddress", "an illegal memory access was encountered"),
    "CONTEXT_IS_DESTROYED": (709, "ContextIsDestroyed", "context is destroyed"),
    "HOST_MEMORY_ALREADY_REGISTERED": (
        712,
        "HostMemoryAlreadyRegistered",
        "part or all of the requested memory range is already mapped",
    ),
    "HOST_MEMORY_NOT_REGISTERED": (
        713,
        "HostMemoryNotRegistered",
        "pointer does not correspond to a registered memory region",
    ),
    "LAUNCH_FAILED": (719, "LaunchFailure", "unspecified launch failure"),
    "STREAM_CAPTURE_UNSUPPORTED": (
        900,
        "StreamCaptureUnsupported",
        "operation not permitted when stream is capturing",
    ),
    "STREAM_CAPTURE_INVALIDATED": (
        901,
        "StreamCaptureInvalidated",
        "operation failed due to a previous error during capture",
    ),
    "STREAM_CAPTURE_IMPLICIT": (
        906,
        "StreamCaptureImplicit",
        "operation would make the legacy stream depend on a capturing blocking stream",
    ),
    "UNKNOWN": (999, "Unknown", "unknown error"),
}
TEXTS = {0: "no error", **{number: text for number, _, text in STATUSES.values()}}


class CudaError(Exception):
    """A failed call. `detail` is what the simulator knows and real CUDA would not tell."""

    def __init__(self, name: str, detail: str = "") -> None:
        self.code, _, text = STATUSES[name]
        self.detail = detail
        super().__init__(text)

    def reported(self) -> CudaError:
        """Say the detail on stderr, since only the code reaches the caller."""
        print(f"trtcompat: simulated GPU fault: {self.detail}", file=sys.stderr)
        return self
