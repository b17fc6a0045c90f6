"""The few driver calls that `Driver` makes, through ctypes, called as cuda-python's are."""

from __future__ import annotations

import ctypes
import os
from ctypes import c_char_p, c_int, c_size_t, c_uint, c_uint64, c_void_p
from types import SimpleNamespace
from typing import Any, Callable

# Exported symbol -> argument types. A type in a list is a result, which is passed by reference.
_SIGNATURES: dict[str, tuple[Any, ...]] = {
    "cuCtxGetCurrent": ([c_void_p],),
    "cuCtxGetDevice": ([c_int],),
    "cuCtxPopCurrent_v2": ([c_void_p],),
    "cuCtxPushCurrent_v2": (c_void_p,),
    "cuCtxSynchronize": (),
    "cuDeviceGetCount": ([c_int],),
    "cuDevicePrimaryCtxGetState": (c_int, [c_uint], [c_int]),
    "cuDevicePrimaryCtxRelease_v2": (c_int,),
    "cuDevicePrimaryCtxRetain": ([c_void_p], c_int),
    "cuEventCreate": ([c_void_p], c_uint),
    "cuEventDestroy_v2": (c_void_p,),
    "cuEventQuery": (c_void_p,),
    "cuEventRecord": (c_void_p, c_void_p),
    "cuEventSynchronize": (c_void_p,),
    "cuGetErrorName": (c_int, [c_char_p]),
    "cuGraphDestroy": (c_void_p,),
    "cuGraphExecDestroy": (c_void_p,),
    "cuGraphInstantiateWithFlags": ([c_void_p], c_void_p, c_uint64),
    "cuGraphLaunch": (c_void_p, c_void_p),
    "cuLaunchKernel": (c_void_p, *[c_uint] * 7, c_void_p, c_void_p, c_void_p),
    "cuMemAlloc_v2": ([c_uint64], c_size_t),
    "cuMemAllocManaged": ([c_uint64], c_size_t, c_uint),
    "cuMemFree_v2": (c_uint64,),
    "cuMemFreeHost": (c_void_p,),
    "cuMemHostAlloc": ([c_void_p], c_size_t, c_uint),
    "cuMemcpyAsync": (c_uint64, c_uint64, c_size_t, c_void_p),
    "cuModuleGetFunction": ([c_void_p], c_void_p, c_char_p),
    "cuModuleLoadData": ([c_void_p], c_char_p),
    "cuModuleUnload": (c_void_p,),
    "cuPointerGetAttribute": ([c_uint64], c_int, c_uint64),
    "cuStreamBeginCapture_v2": (c_void_p, c_int),
    "cuStreamEndCapture": (c_void_p, [c_void_p]),
    "cuStreamGetCtx": (c_void_p, [c_void_p]),
    "cuStreamIsCapturing": (c_void_p, [c_int]),
    "cuStreamGetCaptureInfo": (c_void_p, [c_int], [c_uint64]),
    "cuStreamQuery": (c_void_p,),
    "cuStreamSynchronize": (c_void_p,),
    "cuStreamWaitEvent": (c_void_p, c_void_p, c_uint),
}


def open_library(path: str = "libcuda.so.1") -> ctypes.PyDLL:
    """The driver, for calls that never block. They keep the GIL, which is dear to hand over."""
    return ctypes.PyDLL("nvcuda.dll" if os.name == "nt" else path)


def load(extension_path: str) -> SimpleNamespace | None:
    """The driver that a loaded extension module is linked to; None if it is too old."""
    # A POSIX handle also finds the symbols of the library's dependencies.
    library = ctypes.CDLL("nvcuda.dll" if os.name == "nt" else extension_path)
    if not all(hasattr(library, symbol) for symbol in _SIGNATURES):
        return None
    return SimpleNamespace(
        CUresult=int,
        CUstreamCaptureMode=int,
        CUpointer_attribute=SimpleNamespace(
            CU_POINTER_ATTRIBUTE_CONTEXT=1,
            CU_POINTER_ATTRIBUTE_MEMORY_TYPE=2,
            CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL=9,
        ),
        **{
            symbol.replace("_v2", ""): _wrap(getattr(library, symbol), signature)
            for symbol, signature in _SIGNATURES.items()
        },
    )


def _wrap(function: Any, signature: tuple[Any, ...]) -> Callable[..., tuple[Any, ...]]:
    function.argtypes = [c_void_p if isinstance(kind, list) else kind for kind in signature]
    places = [place for place, kind in enumerate(signature) if isinstance(kind, list)]
    if not places:
        return lambda *arguments: (function(*arguments),)
    first = places[0]  # results stand side by side

    def call(*arguments: Any) -> tuple[Any, ...]:
        results = [signature[place][0]() for place in places]
        status = function(*arguments[:first], *map(ctypes.byref, results), *arguments[first:])
        return (status, *[result.value for result in results])

    return call
