"""Running checked calls on the pool's runners: one at a time, overlapped, or layer by layer."""

from __future__ import annotations

import collections
import functools
import time
from threading import get_ident
from typing import Any, Callable, Iterator, TypeVar

from trtcompat.backends.callbacks import layer_timer
from trtcompat.backends.library import Library
from trtcompat.execution.call import Call
from trtcompat.execution.execution_context import ShapesRefusedError
from trtcompat.execution.pool import Holder, RunnerPool
from trtcompat.execution.runner import PooledRunner

Result = TypeVar("Result")


def on_a_runner(
    pool: RunnerPool,
    action: Callable[[PooledRunner, Call], Result],
    call: Call,
    holder: Holder = None,
) -> Result:
    ticket = [get_ident()]
    profiles = call.signature.profiles
    try:
        runner = pool.take(ticket, profiles, holder)
        result = action(runner, call)
        pool.release(runner)
    except ShapesRefusedError:
        others = tuple(profile for profile in profiles if profile != runner.profile)
        pool.recover(ticket)
        # TensorRT 8 and 9 tell only part of a range of values, so another profile may fit.
        if not (call.signature.values and others):
            raise
        call.signature.profiles = others
        return on_a_runner(pool, action, call, holder)
    except BaseException:
        pool.recover(ticket)
        raise
    return result


def overlapped(pool: RunnerPool, calls: Iterator[Call]) -> Iterator[dict[str, Any]]:
    """Outputs in order. No runner is held across a yield, so the loop may be left at any point."""
    started: collections.deque[tuple[PooledRunner, Call]] = collections.deque()
    failure = None
    while failure is None:
        try:
            started.append(on_a_runner(pool, _start, next(calls)))
        except StopIteration:
            break
        except Exception as error:  # the calls before it still have results to give
            failure = error
        if len(started) >= pool.limit:
            yield _finish(pool, *started.popleft())
    while started:
        yield _finish(pool, *started.popleft())
    if failure is not None:
        raise failure


def _start(runner: PooledRunner, call: Call) -> tuple[PooledRunner, Call]:
    runner.start(call)
    return runner, call


def _finish(pool: RunnerPool, runner: PooledRunner, call: Call) -> dict[str, Any]:
    ticket = [get_ident()]
    try:
        while call.outcome is None:
            pool.check_not_forked()
            if pool.claim(runner, ticket):
                if runner.pending is call:
                    runner.settle()
                pool.release(runner)
            else:  # another thread has the runner, and is settling the call
                time.sleep(0.0001)
    except BaseException:
        pool.recover(ticket)
        raise
    if isinstance(call.outcome, Exception):
        raise call.outcome
    return call.outcome


def layer_times(pool: RunnerPool, library: Library, call: Call, runs: int) -> dict[str, float]:
    """Mean milliseconds for each layer."""
    totals: dict[str, float] = {}
    timer = layer_timer(library, totals)

    def measure(runner: PooledRunner, call: Call) -> None:
        run = functools.partial(runner.run_with, call, runner.context.profiled(timer))
        try:
            run()
            totals.clear()  # the first run loads kernels
            for _ in range(runs):
                run()
        finally:
            pool.retire(runner)  # a profiler cannot be taken off a context

    on_a_runner(pool, measure, call)
    return {layer: total / runs for layer, total in totals.items()}
