"""Making a device's primary context current, and leaving the caller's as it was."""

from __future__ import annotations

import contextlib
import os
import threading
from typing import Callable, Iterator

from trtcompat.errors import ExecutionError

FORKED = (
    "CUDA was started before this process was forked, and does not work in the child. Use "
    'multiprocessing.get_context("spawn") and pass the engine as an argument (it pickles), or '
    "load nothing until after the fork."
)


class Activation:
    """One push and its pop. `leave` is safe to repeat, and wherever Ctrl-C cut `enter`."""

    __slots__ = ("_entered", "_pop", "_push")

    def __init__(self, push: Callable[[], object], pop: Callable[[], object]) -> None:
        self._push = push
        self._pop = pop
        self._entered = False

    def enter(self) -> None:
        # Python handles a signal when a call returns, so the flag must change before the call.
        self._entered = True
        try:
            self._push()
        except Exception:
            self._entered = False
            raise

    def leave(self) -> None:
        if self._entered:
            self._entered = False
            self._pop()


class PrimaryContext:
    """The context that torch, CuPy and the CUDA runtime use too."""

    def __init__(self, push: Callable[[], object], pop: Callable[[], object]) -> None:
        self._push = push
        self._pop = pop
        self._process = os.getpid()
        self._capture_lock = threading.RLock()
        self._threads_active = 0

    @property
    def forked(self) -> bool:
        return os.getpid() != self._process

    def activation(self) -> Activation:
        """For the per-call path, where `active` costs too much."""
        return Activation(self._push, self._pop)

    @contextlib.contextmanager
    def active(self) -> Iterator[None]:
        """Make the context current, for work that may synchronize the whole device."""
        if self.forked:
            raise ExecutionError(FORKED)
        activation = self.activation()
        with self._capture_lock:
            self._threads_active += 1
        try:
            activation.enter()
            yield
        finally:
            with self._capture_lock:
                self._threads_active -= 1
            activation.leave()

    @contextlib.contextmanager
    def capture_turn(self) -> Iterator[bool]:
        """Whether a graph may be captured now: CUDA forbids a device-wide wait during one."""
        with self._capture_lock:
            yield not self._threads_active
