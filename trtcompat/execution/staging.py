"""Uploading a pageable array in parts. One core copies memory more slowly than the GPU reads it.

The calling thread works through the parts, and helpers take some as they wake. So the upload
starts early, and a host whose threads wake slowly loses nothing. The threads are our own because
the futures of ThreadPoolExecutor add about half to the time.
"""

from __future__ import annotations

import contextlib
import functools
import os
import threading
from queue import SimpleQueue

import numpy as np

from trtcompat.cuda.provider import Stream
from trtcompat.dtypes import Array
from trtcompat.locks import Lock

_CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
_HELPERS = min(5, _CORES - 1)
_LEAST_PART = 2 << 20  # with smaller parts, the threads mostly wait for the GIL
_MOST_PART = 4 << 20
_PAGE = 4096
_LEAST = 4 << 20

worker_threads: set[int | None] = set()


class _Copy:
    """From one array of bytes to another, by whichever threads call `help`."""

    def __init__(self, target: Array, source: Array) -> None:
        self._arrays: tuple[Array, ...] = target, source
        self._busy: dict[int, Lock] = {}
        share = -(-len(source) // (_HELPERS + 1))
        self.part = min(max(share + -share % _PAGE, _LEAST_PART), _MOST_PART)
        self.starts = iter(range(0, len(source), self.part))
        self.copied: SimpleQueue[int] = SimpleQueue()

    def copy_part(self, start: int) -> None:
        if arrays := self._arrays:
            arrays[0][start : start + self.part] = arrays[1][start : start + self.part]

    def help(self) -> None:
        with self._busy.setdefault(threading.get_ident(), Lock()):
            for start in self.starts:
                self.copy_part(start)
                self.copied.put(start)

    def end(self, wait: bool) -> None:
        """A late helper finds nothing to copy, and keeps no memory alive."""
        self._arrays = ()
        for lock in list(self._busy.values()) if wait else ():
            with lock:
                pass


def pays(nbytes: int) -> bool:
    return nbytes >= _LEAST and _HELPERS > 0


def upload_in_parts(stream: Stream, device: int, pinned: Array, source: Array) -> None:
    """Copy a C-contiguous array to pinned memory, and upload each part once it is there."""
    copy = _Copy(*(array.reshape(-1).view(np.uint8) for array in (pinned, source)))
    host, nbytes, part = pinned.ctypes.data, source.nbytes, copy.part
    try:
        for queue in _worker_queues()[: (nbytes - 1) // part]:
            queue.put(copy)
        for _ in range(0, nbytes, part):
            start = next(copy.starts, None) if copy.copied.empty() else None
            if start is None:
                start = copy.copied.get()
            else:
                copy.copy_part(start)
            stream.upload(device + start, host + start, min(part, nbytes - start))
    except BaseException:
        copy.end(wait=True)  # after Ctrl-C, a late part would spoil the next call's input
        raise
    copy.end(wait=False)


@functools.lru_cache(maxsize=None)
def _worker_queues() -> list[SimpleQueue[_Copy]]:
    """One for each helper: on a shared one, each would wake only after the one before it."""

    def work(queue: SimpleQueue[_Copy]) -> None:
        while True:
            queue.get().help()

    queues: list[SimpleQueue[_Copy]] = []
    with contextlib.suppress(RuntimeError):  # where no thread can start, the caller copies alone
        for _ in range(_HELPERS):
            queue: SimpleQueue[_Copy] = SimpleQueue()
            thread = threading.Thread(target=work, args=[queue], name="trtcompat-copy", daemon=True)
            thread.start()
            worker_threads.add(thread.ident)
            queues.append(queue)
    return queues
