"""Contexts, and streams whose work waits until somebody synchronizes."""

from __future__ import annotations

import collections
import functools
import threading
import time
from dataclasses import dataclass, field
from typing import Callable, NamedTuple

from trtcompat.testing.gpu.status import CudaError


class Work(NamedTuple):
    run: Callable[[], None]
    on_submit: Callable[[], None] = lambda: None


@dataclass
class Capture:
    mode: str  # GLOBAL, THREAD_LOCAL or RELAXED
    thread: int = field(default_factory=threading.get_ident)
    work: list[Work] = field(default_factory=list)
    valid: bool = True
    handle: int = 0

    def forbids_unsafe_calls(self, callers_mode: str) -> bool:
        if "RELAXED" in (self.mode, callers_mode):
            return False
        return self.thread == threading.get_ident() or self.mode == callers_mode == "GLOBAL"

    def invalidate(self, status: str = "STREAM_CAPTURE_UNSUPPORTED") -> CudaError:
        self.valid = False
        return CudaError(status)


class Stream:
    def __init__(self, context: Context, *, blocking: bool) -> None:
        self.context = context
        self.blocking = blocking
        self.capture: Capture | None = None
        self.pending: collections.deque[Callable[[], None]] = collections.deque()
        self._started = 0
        self._failure: CudaError | None = None

    def submit(self, work: Work) -> None:
        if self.capture is None:
            self._follow_implicit_order()
            work.on_submit()
            self.pending.append(work.run)
        elif self.capture.valid:
            self.capture.work.append(work)
        else:
            raise CudaError("STREAM_CAPTURE_INVALIDATED")

    def marker(self) -> Callable[[], None]:
        """A function that finishes the work submitted so far, and no more."""
        return functools.partial(self._run_until, self._started + len(self.pending))

    def synchronize(self) -> None:
        if self.capture:
            raise self.capture.invalidate()
        self._follow_implicit_order()
        self.marker()()
        self.raise_failure()

    def raise_failure(self) -> None:
        failure, self._failure = self._failure, None
        if failure:
            raise failure

    def _follow_implicit_order(self) -> None:
        """The legacy default stream and the blocking streams wait for each other."""
        legacy = self.context.legacy
        others = [legacy] if self.blocking else []
        if self is legacy:
            others = [stream for stream in self.context.streams if stream.blocking]
        for other in others:
            if other.capture:
                raise other.capture.invalidate("STREAM_CAPTURE_IMPLICIT")
            if other.pending:
                self.pending.append(functools.partial(self._wait_for, other, other.marker()))

    def _wait_for(self, other: Stream, marker: Callable[[], None]) -> None:
        marker()
        self._failure, other._failure = self._failure or other._failure, None

    def _run_until(self, count: int) -> None:
        while self._started < count and self.pending:
            self._started += 1
            try:
                self.pending.popleft()()
            except CudaError as error:
                self._failure = error.reported().with_traceback(None)


class Event:
    def __init__(self, stream: Stream, *, timed: bool) -> None:
        self.stream = stream
        self.timed = timed
        self.finish: Callable[[], None] = lambda: None
        self.reached_at: list[float] | None = None  # empty from recording until it is reached

    def record(self, stream: Stream) -> None:
        reached_at: list[float] = []
        stream.submit(Work(lambda: reached_at.append(time.perf_counter())))
        self.stream, self.finish, self.reached_at = stream, stream.marker(), reached_at


class Context:
    def __init__(self, device: int) -> None:
        self.device = device
        self.handle = 0
        self.alive = True
        self.retained = 0
        self.legacy = Stream(self, blocking=False)
        self.per_thread = Stream(self, blocking=True)
        self.streams = [self.legacy, self.per_thread]

    def drain(self) -> None:
        for stream in list(self.streams):
            stream.marker()()

    def synchronize(self) -> None:
        for stream in list(self.streams):
            stream.synchronize()
