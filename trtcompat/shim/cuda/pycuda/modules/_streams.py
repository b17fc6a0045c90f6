"""Streams and events."""

from __future__ import annotations

from ._contexts import release_with, require_context
from ._errors import ArgumentError, call, is_ready


class Stream:
    def __init__(self, flags: int = 0) -> None:
        context = require_context("cuStreamCreate")
        stream = call("cuStreamCreate", int(flags))
        self.handle = int(stream)
        release_with(self, context, "cuStreamDestroy", stream)

    def synchronize(self) -> None:
        call("cuStreamSynchronize", self.handle)

    def is_done(self) -> bool:
        return is_ready("cuStreamQuery", self.handle)

    def wait_for_event(self, event: Event) -> None:
        call("cuStreamWaitEvent", self.handle, event._event, 0)


class Event:
    def __init__(self, flags: int = 0) -> None:
        context = require_context("cuEventCreate")
        self._event = call("cuEventCreate", int(flags))
        release_with(self, context, "cuEventDestroy", self._event)

    def record(self, stream: Stream | None = None) -> Event:
        call("cuEventRecord", self._event, handle_of(stream))
        return self

    def synchronize(self) -> Event:
        call("cuEventSynchronize", self._event)
        return self

    def query(self) -> bool:
        return is_ready("cuEventQuery", self._event)

    def time_since(self, event: Event) -> float:
        return event.time_till(self)

    def time_till(self, event: Event) -> float:
        return float(call("cuEventElapsedTime", self._event, event._event))


def handle_of(stream: Stream | None) -> int:
    if stream is not None and not isinstance(stream, Stream):
        raise ArgumentError(f"expected a pycuda Stream or None, not {type(stream).__name__}")
    return stream.handle if stream else 0
