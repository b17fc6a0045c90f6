"""Launching a graph and waiting for it, without giving up the GIL if it is short.

Beside other busy threads, getting the GIL back takes longer than a small model does.
"""

from __future__ import annotations

from time import perf_counter

from trtcompat.cuda.driver import CudaGraph
from trtcompat.cuda.provider import Stream

_SHORT_SECONDS = 50e-6
_CALLS_BETWEEN_TRIES = 16


class RoundTrip:
    def __init__(self, graph: CudaGraph, stream: Stream) -> None:
        driver = graph.driver
        self._graph = graph
        self._stream = stream
        self._launch = driver.holding_the_gil("cuGraphLaunch", graph.executable, stream.handle)
        self._is_busy = driver.holding_the_gil("cuStreamQuery", stream.handle)
        self._until_next_try = 0

    def launch(self) -> None:
        if self._until_next_try:
            self._graph.launch()
        elif status := self._launch():
            raise self._graph.driver.failure(status, "launching a graph")
        else:
            self._graph.launches += 1

    def wait(self) -> None:
        if self._until_next_try:
            self._until_next_try -= 1
        else:
            end = perf_counter() + _SHORT_SECONDS
            while perf_counter() < end:
                if not self._is_busy():
                    return
            self._until_next_try = _CALLS_BETWEEN_TRIES
        self._stream.synchronize()  # it also reports a failure, which reads as busy above
