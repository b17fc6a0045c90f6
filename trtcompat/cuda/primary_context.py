"""Making a device's primary context current, and leaving the caller's as it was."""

from __future__ import annotations

import contextlib
import functools
import os
from typing import Callable, Iterator, NamedTuple

from trtcompat.cuda.driver import Driver
from trtcompat.cuda.failures import cuda_failed
from trtcompat.cuda.green import CaptureStream, create_green_stream
from trtcompat.errors import ExecutionError
from trtcompat.locks import Lock

FORKED = (
    "CUDA was started before this process was forked, and does not work in the child. Use "
    'multiprocessing.get_context("spawn") and pass the engine as an argument (it pickles), or '
    "load nothing until after the fork."
)


class Switches(NamedTuple):
    """For one thread at a time. `push` and `pop` raise, or give a status, maybe in a tuple.

    Neither is a Python function, whose start would be one more place for Ctrl-C to strike.
    """

    push: Callable[[], object]
    pop: Callable[[], object]
    is_current: Callable[[], bool] = bool


class Activation:
    """One push and its pop. `leave` is safe to repeat, and wherever Ctrl-C cut `enter`.

    Meanwhile the thread's capture mode is relaxed. Otherwise a wait or an allocation of ours
    would fail, and spoil the graph, whenever any thread is capturing one as torch does.
    """

    __slots__ = ("_entered", "_is_current", "_pop", "_push", "_relaxed", "_switch_mode")

    def __init__(self, switches: Switches, driver: Driver | None) -> None:
        self._push, self._pop, self._is_current = switches
        self._switch_mode = bool if driver is None else driver.mode_switch()
        self._entered = self._relaxed = False

    def enter(self) -> None:
        # Python handles a signal when a call returns, so the flag must change before the call.
        if not self._relaxed:
            self._relaxed = True
            self._switch_mode()
        if self._is_current():  # as it is beside torch
            return
        self._entered = True
        try:
            status = self._push()
            if status and (type(status) is not tuple or status[0]):
                raise RuntimeError(f"status {status}")
        except Exception as error:
            self._entered = False
            raise cuda_failed("entering the GPU's context", error) from error

    def leave(self) -> None:
        if self._relaxed:
            self._relaxed = False
            self._switch_mode()
        if self._entered:
            self._entered = False
            status = self._pop()
            if status and (type(status) is not tuple or status[0]):
                raise cuda_failed("leaving the GPU's context", f"status {status}")


class PrimaryContext:
    """The context that torch, CuPy and the CUDA runtime use too."""

    def __init__(
        self, switches: Callable[[], Switches], driver: Driver | None, device: int
    ) -> None:
        self._switches = switches
        self._driver = driver
        self._device = device
        self._process = os.getpid()
        self.lock = Lock()
        """Held during a capture. Others share it, so that no two locks can deadlock."""
        self._active: set[Activation] = set()

    @property
    def forked(self) -> bool:
        return os.getpid() != self._process

    def activation(self) -> Activation:
        """For the per-call path, where `active` costs too much."""
        return Activation(self._switches(), self._driver)

    @contextlib.contextmanager
    def active(self) -> Iterator[None]:
        """Make the context current, for work that may synchronize the whole device."""
        if self.forked:
            raise ExecutionError(FORKED)
        activation = self.activation()
        try:
            with self.lock:
                self._active.add(activation)
            activation.enter()
            yield
        finally:
            try:
                activation.leave()
            finally:
                self._active.discard(activation)

    @property
    def is_quiet(self) -> bool:
        """No thread is `active`, or becomes so while `lock` is held."""
        return not self._active

    @functools.cached_property
    def green_stream(self) -> CaptureStream | None:
        """Use it with `lock` held."""
        library = self._driver and self._driver.library
        return create_green_stream(library, self._device) if library else None
