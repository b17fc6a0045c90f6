"""Work through many files, on several cores where that pays."""

from __future__ import annotations

import dataclasses
import functools
import gc
import os
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from typing import Iterator, Sequence

from trtcompat.port.discovery import Job
from trtcompat.port.processing import Mode, process, save
from trtcompat.port.results import FileResult

_FILES_PER_WORKER = 50
_MOST_WORKERS = 8


def run(jobs: Sequence[Job], mode: Mode) -> Iterator[FileResult]:
    """Yield results in order, except for files whose fixes wait on what the others need."""
    waiting: list[tuple[Job, FileResult]] = []
    shim_nearby = False
    may_defer = len(jobs) > 1 and mode is not Mode.CHECK
    for result, job in zip(_map(jobs, mode, may_defer=may_defer), jobs):
        shim_nearby |= result.uses_shim
        if result.is_provisional:
            waiting.append((job, result))
        else:
            yield result
    if shim_nearby:
        informed = [
            job._replace(settings=dataclasses.replace(job.settings, shim_nearby=True))
            for job, _ in waiting
        ]
        yield from _map(informed, mode, may_defer=False)
    else:
        with ThreadPoolExecutor(_MOST_WORKERS) as pool:
            yield from pool.map(save, (result for _, result in waiting))


def _map(jobs: Sequence[Job], mode: Mode, *, may_defer: bool) -> Iterator[FileResult]:
    work = functools.partial(process, mode=mode, may_defer=may_defer)
    _collect_seldom()
    workers = min(len(jobs) // _FILES_PER_WORKER, _usable_cores(), _MOST_WORKERS)
    if workers < 2:
        yield from map(work, jobs)
        return
    # A slice at a time, so that an interruption does not wait for every file in the queue.
    step = workers * _FILES_PER_WORKER * 2
    with ProcessPoolExecutor(workers, initializer=_collect_seldom) as pool:
        for start in range(0, len(jobs), step):
            yield from pool.map(work, jobs[start : start + step], chunksize=5)


def _collect_seldom() -> None:
    """A syntax tree is thousands of objects, which the collector would go over again and again."""
    gc.set_threshold(50_000, 2, 5)


def _usable_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1
