"""Subclasses of TensorRT's interfaces. They are made on demand, for the module in use."""

from __future__ import annotations

from typing import Any, Callable

from trtcompat.backends.library import Library

LEAST_ROOM_FOR_INDICES = 16 << 20
"""For an output that NonZero writes, 8.5 asks for the last run's size, and writes on past it."""


def output_allocator(library: Library, reserve: Callable[[int], int]) -> Any:
    """For an output whose shape depends on the data. `reserve` turns a size into an address.

    After a call, the allocator's `shape` is the output's, and `error` is what `reserve` raised.
    """

    class Allocator(library.trt.IOutputAllocator):  # type: ignore[misc,name-defined]
        shape: tuple[int, ...] | None = None
        error: BaseException | None = None

        def reallocate_output(self, name: str, memory: int, size: int, alignment: int) -> int:
            try:
                return reserve(size)
            except BaseException as error:  # TensorRT would print it and go on
                self.error = error
                return 0

        def notify_shape(self, name: str, shape: Any) -> None:
            self.shape = tuple(shape)

    return Allocator()


def layer_timer(library: Library, totals: dict[str, float]) -> Any:
    """A profiler that adds each layer's milliseconds to `totals`."""

    class Timer(library.trt.IProfiler):  # type: ignore[misc,name-defined]
        def report_layer_time(self, layer_name: str, ms: float) -> None:
            totals[layer_name] = totals.get(layer_name, 0.0) + ms

    return Timer()


def error_recorder(library: Library, errors: list[str]) -> Any:
    """Takes an object's errors in place of its logger, and adds each to `errors`."""

    class Recorder(library.trt.IErrorRecorder):  # type: ignore[misc,name-defined]
        def report_error(self, code: Any, description: str) -> bool:
            errors.append(description.strip())
            return False  # True would ask TensorRT to give up at once

    return Recorder()
