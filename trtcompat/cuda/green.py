"""A stream on which a capture disturbs no other thread.

While any stream of a context is being captured, a wait for that whole context fails, in every
thread and capture mode. A green context shares the primary one's memory and kernels, but its
streams do not count. What is recorded on them runs on any stream of the primary context.
"""

from __future__ import annotations

import ctypes
import functools
from ctypes import byref, c_int, c_void_p
from typing import Callable, NamedTuple

_FIRST_DRIVER = 13000  # they came in 12.4, but only this one was seen to behave so
_MULTIPROCESSORS = 1
_DEFAULT_STREAM = 1
_NON_BLOCKING = 1
_ROOM_FOR_A_RESOURCE = 1024


class CaptureStream(NamedTuple):
    """`enter` puts its context in the primary one's place, and `leave` undoes that."""

    handle: int
    enter: Callable[[], object] = bool
    leave: Callable[[], object] = bool

    def in_its_context(self, action: Callable[[], object]) -> None:
        """RTX's convolutions and matrix products refuse a stream of another context."""
        try:
            self.enter()
            action()
        finally:
            self.leave()  # no Python function, so Ctrl-C cannot come before it


def create_green_stream(library: ctypes.CDLL, ordinal: int) -> CaptureStream | None:
    """On a green context that has the whole GPU, for the life of the process. None if it cannot."""
    version, device = c_int(), c_int()
    if library.cuDriverGetVersion(byref(version)) or version.value < _FIRST_DRIVER:
        return None
    resource = ctypes.create_string_buffer(_ROOM_FOR_A_RESOURCE)
    description, green, context, primary, stream = (c_void_p() for _ in range(5))
    failed = (
        library.cuDeviceGet(byref(device), ordinal)
        or library.cuDeviceGetDevResource(device, resource, _MULTIPROCESSORS)
        or library.cuDevResourceGenerateDesc(byref(description), resource, 1)
        or library.cuGreenCtxCreate(byref(green), description, device, _DEFAULT_STREAM)
        or library.cuGreenCtxStreamCreate(byref(stream), green, _NON_BLOCKING, 0)
        or library.cuCtxFromGreenCtx(byref(context), green)
        or library.cuDevicePrimaryCtxRetain(byref(primary), device)
    )
    if failed or stream.value is None:
        return None
    enter, leave = (functools.partial(library.cuCtxSetCurrent, each) for each in (context, primary))
    return CaptureStream(stream.value, enter, leave)
