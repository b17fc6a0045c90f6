"""Work through the files of one project after another, on several cores where that pays."""

from __future__ import annotations

import contextlib
import gc
import os
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from typing import Callable, Iterator, Mapping, Sequence, TypeVar

from trtcompat.port import discovery, saving
from trtcompat.port.discovery import Job
from trtcompat.port.processing import Mode, Task, process
from trtcompat.port.project.graph import Graph, Modules
from trtcompat.port.project.outline import outline_of
from trtcompat.port.project.project import Project
from trtcompat.port.results import FileResult, Survey

_FILES_PER_WORKER = 50
_MOST_WORKERS = 8
#: A fact or an argument crosses one import in each round.
_MOST_ROUNDS = 12

Item = TypeVar("Item")
Result = TypeVar("Result")

#: The project that this process works on, with the modules that it has parsed.
_modules: Modules


def run(jobs: Sequence[Job], mode: Mode) -> Iterator[FileResult]:
    """Yield a result for each job, and for each module of helpers that is written."""
    for root, given in discovery.by_project(jobs).items():
        results = _read(root, given, mode)
        results = saving.with_helper_modules(results, mode)
        if mode is Mode.WRITE:
            with ThreadPoolExecutor(_MOST_WORKERS) as pool:
                yield from pool.map(saving.save, results)
        else:
            yield from results


def _read(root: str, given: Mapping[str, Job], mode: Mode) -> list[FileResult]:
    """Every result waits for the last round, since any file may change another's."""
    paths = sorted({*given, *discovery.files_of_project(root)})
    modules = Modules(root, paths)
    settings = next(iter(given.values())).settings
    results: dict[str, FileResult] = {}
    with contextlib.closing(_Workers(modules, len(paths))) as workers:
        outlines = dict(zip(paths, workers.map(outline_of, paths, chunk=50)))
        project = Project(Graph(modules, outlines), given)
        unrelated = [path for path in given if path not in project.situations]
        pending = unrelated + project.first_to_read()

        def read(some: list[str]) -> dict[str, Survey]:
            tasks = [
                Task(
                    given.get(path) or Job(os.path.relpath(path), settings, False),
                    project.situations.get(path),
                    mode if path in given else Mode.CHECK,
                )
                for path in some
            ]
            results.update(zip(some, workers.map(_process, tasks, chunk=10)))
            return {path: results[path].survey for path in project.situations if path in results}

        for _ in range(_MOST_ROUNDS):
            surveys = read(pending)
            pending = project.revise(surveys)
            if not pending:
                break
        if mode is not Mode.CHECK:
            read(project.rehome(surveys))
    return [results[path] for path in given]


class _Workers:
    def __init__(self, modules: Modules, files: int) -> None:
        _start(modules)
        self._count = min(files // _FILES_PER_WORKER, _usable_cores(), _MOST_WORKERS)
        self._pool = None
        if self._count > 1:
            self._pool = ProcessPoolExecutor(self._count, initializer=_start, initargs=(modules,))

    def map(
        self, work: Callable[[Item], Result], items: Sequence[Item], chunk: int
    ) -> Iterator[Result]:
        if self._pool is None:
            yield from map(work, items)
            return
        # A slice at a time, so that an interruption does not wait for every file in the queue.
        step = self._count * chunk * 20
        for start in range(0, len(items), step):
            yield from self._pool.map(work, items[start : start + step], chunksize=chunk)

    def close(self) -> None:
        if self._pool:
            self._pool.shutdown()


def _start(modules: Modules) -> None:
    global _modules
    _modules = modules
    # A syntax tree is thousands of objects, which the collector would go over again and again.
    gc.set_threshold(50_000, 4, 4)


def _process(task: Task) -> FileResult:
    return process(task, _modules)


def _usable_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1
