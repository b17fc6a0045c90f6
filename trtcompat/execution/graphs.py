"""Deciding when a CUDA graph is worth capturing, and keeping a bounded number of them."""

from __future__ import annotations

import functools
import logging
import sys
from typing import Callable, Hashable, Literal, Optional, Union

from trtcompat.backends.log import Log, quote
from trtcompat.cuda.copy_kernel import CopyKernel
from trtcompat.cuda.driver import CudaGraph, Driver
from trtcompat.cuda.provider import Provider, Stream
from trtcompat.errors import TrtCompatError
from trtcompat.execution import staging

Enqueue = Callable[[Optional[CopyKernel]], object]
GraphPolicy = Union[bool, Literal["always"]]
MOST_GRAPHS = 128
_KEYS_COUNTED = 4096
_FIRST_PATIENCE = 2
_LAUNCHES_TO_PAY_OFF = 16

_logger = logging.getLogger("trtcompat")


class GraphCache:
    """One runner's graphs. A key stands for all that a graph fixes: shapes and addresses."""

    def __init__(self, provider: Provider, stream: Stream, log: Log, policy: GraphPolicy) -> None:
        self._context = provider.context
        self._driver = provider.driver if policy else None
        self._beside_threads = policy == "always"
        self._stream = stream
        self._log = log
        self._graphs: dict[Hashable, CudaGraph] = {}
        self._plain_runs: dict[Hashable, int] = {}
        self._patience = _FIRST_PATIENCE
        self.kernel: CopyKernel | None = None
        """Loaded with the first graph."""
        self._tried_kernel = False
        self.get = self._graphs.get

    def consider(self, key: Hashable, enqueue: Enqueue) -> None:
        """Call this just after a plain run, which does the set-up that cannot be captured."""
        if self._driver is None:
            return
        if len(self._plain_runs) >= _KEYS_COUNTED:
            self._plain_runs.clear()
        runs = self._plain_runs[key] = self._plain_runs.get(key, 0) + 1
        if runs < self._patience or not (self._beside_threads or _is_only_thread()):
            return
        capture = functools.partial(self._capture, self._driver, enqueue)
        try:
            with self._log.capture() as errors:
                graph = self._context.when_quiet(capture)
        except TrtCompatError as error:
            _logger.info("Going on without CUDA graphs. %s%s", error, quote(*errors))
            self._driver = None
            return
        if graph is None:
            return
        if len(self._graphs) >= MOST_GRAPHS:
            self._drop(min(self._graphs, key=lambda old: self._graphs[old].launches))
        self._graphs[key] = graph
        del self._plain_runs[key]

    def _capture(self, driver: Driver, enqueue: Enqueue) -> CudaGraph:
        if not self._tried_kernel:
            self._tried_kernel = True
            try:
                self.kernel = CopyKernel(driver, self._stream.raw)
            except TrtCompatError as error:  # some containers lack the driver's compiler
                _logger.info("Going on without the copy kernel. %s", error)
        return driver.capture(self._stream.raw, functools.partial(enqueue, self.kernel))

    def clear(self) -> None:
        self._plain_runs.clear()
        for key in list(self._graphs):
            self._drop(key)

    def close(self) -> None:
        self.clear()
        kernel, self.kernel = self.kernel, None
        if kernel is not None:
            kernel.close()

    def _drop(self, key: Hashable) -> None:
        graph = self._graphs.pop(key)
        # Back off where calls change so often that capturing costs more than it saves.
        if graph.launches < _LAUNCHES_TO_PAY_OFF:
            self._patience = min(2 * self._patience, 4 * _LAUNCHES_TO_PAY_OFF)
        else:
            self._patience = _FIRST_PATIENCE
        graph.close()


def _is_only_thread() -> bool:
    """A device-wide wait fails during a capture, and any other thread might start one."""
    return len(sys._current_frames().keys() - staging.worker_threads) == 1
