"""Deciding when a CUDA graph is worth capturing, and keeping a bounded number of them."""

from __future__ import annotations

import logging
import sys
from functools import partial
from typing import Callable, Hashable, Literal, NamedTuple, Union

from trtcompat.backends.loaded import LoadedEngine
from trtcompat.backends.log import quote
from trtcompat.cuda.copy_kernel import CopyKernel
from trtcompat.cuda.driver import CudaGraph, Driver
from trtcompat.cuda.green import CaptureStream
from trtcompat.cuda.primary_context import PrimaryContext
from trtcompat.cuda.provider import Provider, Stream
from trtcompat.errors import TrtCompatError
from trtcompat.execution import staging

GraphPolicy = Union[bool, Literal["always"]]
MOST_GRAPHS = 128
_KEYS_COUNTED = 4096
_FIRST_PATIENCE = 2
_LAUNCHES_TO_PAY_OFF = 16

_logger = logging.getLogger("trtcompat")


class Recorder(NamedTuple):
    """Where work is queued to become a graph."""

    stream: int
    driver: Driver
    kernel: CopyKernel | None


def guard_captures(context: PrimaryContext, action: Callable[[], None]) -> None:
    """For captures on streams that TensorRT makes itself. With no safe way, nothing is done."""
    with context.lock:
        if context.green_stream is not None:
            context.green_stream.in_its_context(action)
        elif _is_only_thread():
            action()


def _is_only_thread() -> bool:
    return len(sys._current_frames().keys() - staging.worker_threads) == 1


class GraphCache:
    """One runner's graphs. A key stands for all that a graph fixes: shapes and addresses."""

    def __init__(
        self, provider: Provider, stream: Stream, loaded: LoadedEngine, policy: GraphPolicy
    ) -> None:
        self._context = provider.context
        self._driver = provider.driver if policy else None
        self._beside_threads = policy == "always"
        self._stream = stream
        self._log = loaded.library.log
        self._keeps_to_one_stream = loaded.keeps_to_one_stream
        self._graphs: dict[Hashable, CudaGraph] = {}
        self._plain_runs: dict[Hashable, int] = {}
        self._patience = _FIRST_PATIENCE
        self.kernel: CopyKernel | None = None
        """Loaded with the first graph that asks for it, since loading waits for the whole GPU."""
        self._tried_kernel = False
        self.get = self._graphs.get

    def consider(
        self, key: Hashable, enqueue: Callable[[Recorder], object], *, with_kernel: bool = False
    ) -> None:
        """Call this just after a plain run, which does the set-up that cannot be captured."""
        if self._driver is None:
            return
        if len(self._plain_runs) >= _KEYS_COUNTED:
            self._plain_runs.clear()
        runs = self._plain_runs[key] = self._plain_runs.get(key, 0) + 1
        if runs < self._patience:
            return
        try:
            with self._log.capture() as errors, self._context.lock:
                graph = self._capture(self._driver, enqueue, with_kernel)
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

    def prepare(self) -> None:
        """Making a stream to capture on waits for the whole GPU, which only a first call may do."""
        if self._driver is not None:
            with self._context.lock:
                self._safe_stream()

    def _safe_stream(self) -> CaptureStream | None:
        """A device-wide wait fails during a capture on our own, and any thread may start one."""
        if _is_only_thread() or (self._beside_threads and self._context.is_quiet):
            return CaptureStream(self._stream.handle)
        return self._context.green_stream if self._keeps_to_one_stream else None

    def _capture(
        self, driver: Driver, enqueue: Callable[[Recorder], object], with_kernel: bool
    ) -> CudaGraph | None:
        stream = self._safe_stream()
        if stream is None:
            return None
        if with_kernel and not self._tried_kernel:
            self._tried_kernel = True
            try:
                self.kernel = CopyKernel(driver)
            except TrtCompatError as error:  # some containers lack the driver's compiler
                _logger.info("Going on without the copy kernel. %s", error)
        work = partial(enqueue, Recorder(stream.handle, driver, self.kernel))
        record = partial(stream.in_its_context, work)
        try:
            return driver.capture(stream.handle, record, self._stream.raw)
        except BaseException:
            driver.abandon_capture(stream.handle)  # before another thread has the lock
            raise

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
