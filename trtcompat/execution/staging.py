"""Uploading a pageable array in parts. One core copies memory more slowly than the GPU reads it.

The threads are our own because the futures of ThreadPoolExecutor add about half to the time.
"""

from __future__ import annotations

import functools
import os
import threading
from queue import SimpleQueue

import numpy as np

from trtcompat.cuda.provider import Stream
from trtcompat.dtypes import Array

_CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
_MOST_PARTS = min(8, _CORES)
_SMALLEST_PART = 2 << 20
_PART_ALIGNMENT = 256

worker_threads: set[int | None] = set()


class _Copy:
    __slots__ = ("cancelled", "done", "running", "source", "target")

    def __init__(self, target: Array, source: Array) -> None:
        self.target = target
        self.source = source
        self.cancelled = False
        self.running = threading.Lock()
        self.done = threading.Lock()
        self.done.acquire()

    def run(self) -> None:
        with self.running:
            if not self.cancelled:
                self.target[...] = self.source
        del self.target, self.source  # an idle worker must not keep the memory alive
        self.done.release()

    def cancel(self) -> None:
        with self.running:
            self.cancelled = True


def part_count(nbytes: int) -> int:
    return max(1, min(_MOST_PARTS, nbytes // _SMALLEST_PART))


def _parts(nbytes: int, count: int) -> list[tuple[int, int]]:
    """The start and the size of each."""
    starts = [nbytes * part // count // _PART_ALIGNMENT * _PART_ALIGNMENT for part in range(count)]
    return [(start, end - start) for start, end in zip(starts, [*starts[1:], nbytes])]


def upload_in_parts(stream: Stream, device: int, pinned: Array, source: Array) -> None:
    """Copy a C-contiguous array to pinned memory in several threads, uploading each part."""
    parts = _parts(source.nbytes, part_count(source.nbytes))
    targets, sources = (array.reshape(-1).view(np.uint8) for array in (pinned, source))
    copies = [_Copy(targets[at : at + size], sources[at : at + size]) for at, size in parts]
    queue = _worker_queue()
    try:
        for copy in copies[1:]:
            queue.put(copy)
        copies[0].run()
        host = pinned.ctypes.data
        for copy, (at, size) in zip(copies, parts):
            copy.done.acquire()
            stream.upload(device + at, host + at, size)
    except BaseException:
        for copy in copies:  # after Ctrl-C, a late copy would spoil the next call's input
            copy.cancel()
        raise


@functools.lru_cache(maxsize=None)
def _worker_queue() -> SimpleQueue[_Copy]:
    queue: SimpleQueue[_Copy] = SimpleQueue()

    def work() -> None:
        while True:
            queue.get().run()

    for _ in range(_MOST_PARTS - 1):
        thread = threading.Thread(target=work, name="trtcompat-copy", daemon=True)
        thread.start()
        worker_threads.add(thread.ident)
    return queue
