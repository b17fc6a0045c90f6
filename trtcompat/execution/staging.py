"""Uploading a large pageable array. One core copies memory more slowly than the GPU reads it."""

from __future__ import annotations

import functools
import os
from typing import TYPE_CHECKING

import numpy as np

from trtcompat.dtypes import Array
from trtcompat.memory.protocol import Stream

if TYPE_CHECKING:
    from concurrent.futures import ThreadPoolExecutor

_CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
_MOST_PARTS = min(8, _CORES)
_SMALLEST_PART = 2 << 20


def part_count(nbytes: int) -> int:
    return max(1, min(_MOST_PARTS, nbytes // _SMALLEST_PART))


@functools.lru_cache(maxsize=None)
def _workers() -> ThreadPoolExecutor:
    from concurrent.futures import ThreadPoolExecutor

    return ThreadPoolExecutor(_MOST_PARTS, thread_name_prefix="trtcompat-copy")


def upload_in_parts(stream: Stream, device: int, pinned: Array, source: Array) -> None:
    """Copy a C-contiguous array to pinned memory in several threads, uploading each part."""
    count = part_count(source.nbytes)
    targets = np.array_split(pinned.reshape(-1).view(np.uint8), count)
    sources = np.array_split(source.reshape(-1).view(np.uint8), count)
    host = pinned.ctypes.data
    copies = []
    try:
        for target, part in zip(targets[1:], sources[1:]):
            copies.append(_workers().submit(np.copyto, target, part))
        np.copyto(targets[0], sources[0])
        offset = 0
        for copy, target in zip([None, *copies], targets):
            if copy is not None:
                copy.result()
            stream.upload(device + offset, host + offset, target.nbytes)
            offset += target.nbytes
    finally:
        for copy in copies:  # after Ctrl-C, a late copy would spoil the next call's input
            copy.result()
