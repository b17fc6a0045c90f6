"""Making a device's primary context current, and leaving the caller's as it was."""

from __future__ import annotations

import contextlib
import os
import threading
from typing import Any, Callable, Iterator, TypeVar

from trtcompat.cuda.driver import Driver
from trtcompat.cuda.failures import cuda_failed
from trtcompat.errors import ExecutionError

FORKED = (
    "CUDA was started before this process was forked, and does not work in the child. Use "
    'multiprocessing.get_context("spawn") and pass the engine as an argument (it pickles), or '
    "load nothing until after the fork."
)


# Each returns None, or a tuple whose first item is a CUDA status.
Switch = Callable[[], Any]
Result = TypeVar("Result")


class Activation:
    """One push and its pop. `leave` is safe to repeat, and wherever Ctrl-C cut `enter`.

    Meanwhile the thread's capture mode is relaxed. Otherwise a wait or an allocation of ours
    would fail, and spoil the graph, whenever any thread is capturing one as torch does.
    """

    __slots__ = ("_driver", "_entered", "_is_current", "_mode", "_pop", "_push")

    def __init__(
        self,
        push: Switch,
        pop: Switch,
        is_current: Callable[[], bool] | None,
        driver: Driver | None,
    ) -> None:
        self._push = push
        self._pop = pop
        self._is_current = is_current
        self._driver = driver
        self._entered = False
        self._mode: Any = None

    def enter(self) -> None:
        driver = self._driver
        if driver is not None and self._mode is None:
            self._mode = driver.usual  # in case Ctrl-C comes as the call returns
            self._mode = driver.exchange_capture_mode(driver.relaxed)[1]
        if self._is_current is not None and self._is_current():  # as it is beside torch
            return
        # Python handles a signal when a call returns, so the flag must change before the call.
        self._entered = True
        try:
            result = self._push()
            if result and result[0]:
                raise RuntimeError(result[0])
        except Exception as error:
            self._entered = False
            raise cuda_failed("entering the GPU's context", error) from error

    def leave(self) -> None:
        mode = self._mode
        if mode is not None and self._driver is not None:
            self._driver.exchange_capture_mode(mode)
            self._mode = None
        if self._entered:
            self._entered = False
            result = self._pop()
            if result and result[0]:
                raise cuda_failed("leaving the GPU's context", result[0])


class PrimaryContext:
    """The context that torch, CuPy and the CUDA runtime use too."""

    def __init__(
        self,
        push: Switch,
        pop: Switch,
        driver: Driver | None,
        is_current: Callable[[], bool] | None = None,
    ) -> None:
        self._driver = driver
        self._push = push
        self._pop = pop
        self._is_current = is_current
        self._process = os.getpid()
        self.lock = threading.RLock()
        """Held during a capture. Others share it, so that no two locks can deadlock."""
        self._active: set[Activation] = set()

    @property
    def forked(self) -> bool:
        return os.getpid() != self._process

    def activation(self) -> Activation:
        """For the per-call path, where `active` costs too much."""
        return Activation(self._push, self._pop, self._is_current, self._driver)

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

    def when_quiet(self, capture: Callable[[], Result]) -> Result | None:
        """Capture a graph unless a thread is `active`: CUDA forbids a device-wide wait then."""
        with self.lock:
            return None if self._active else capture()
