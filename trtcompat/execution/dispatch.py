"""Running checked calls on the pool's runners: one at a time, overlapped, or layer by layer."""

from __future__ import annotations

import collections
import functools
import time
from threading import get_ident
from typing import Any, Callable, Iterator, TypeVar

from trtcompat.backends.callbacks import layer_timer
from trtcompat.backends.library import Library
from trtcompat.execution.call import Call, Signature
from trtcompat.execution.execution_context import ShapesRefusedError
from trtcompat.execution.pool import Holder, RunnerPool
from trtcompat.execution.runner import PooledRunner

Result = TypeVar("Result")


def on_a_runner(
    pool: RunnerPool,
    action: Callable[[PooledRunner], Result],
    signature: Signature,
    holder: Holder = None,
    stream: int = 0,
) -> Result:
    ticket = [get_ident()]
    profiles = signature.profiles
    try:
        runner = pool.take(ticket, profiles, holder, stream)
        result = action(runner)
        pool.release(runner)
    except ShapesRefusedError:
        others = tuple(profile for profile in profiles if profile != runner.profile)
        pool.recover(ticket)
        # TensorRT 8 and 9 tell only part of a range of values, so another profile may fit.
        if not (signature.values and others):
            raise
        signature.profiles = others
        return on_a_runner(pool, action, signature, holder, stream)
    except BaseException:
        pool.recover(ticket)
        raise
    return result


def run(pool: RunnerPool, call: Call, holder: Holder = None) -> dict[str, Any]:
    return on_a_runner(pool, lambda runner: runner.run(call), call.signature, holder)


def overlapped(pool: RunnerPool, calls: Iterator[Call]) -> Iterator[dict[str, Any]]:
    """Outputs in order. No runner is held across a yield, so the loop may be left at any point."""
    started: collections.deque[tuple[PooledRunner, Call]] = collections.deque()
    failure = None
    while failure is None:
        try:
            call = next(calls)
            started.append(on_a_runner(pool, functools.partial(_start, call), call.signature))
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


def _start(call: Call, runner: PooledRunner) -> tuple[PooledRunner, Call]:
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

    def measure(runner: PooledRunner) -> None:
        run = functools.partial(runner.run_with, call, runner.context.profiled(timer))
        try:
            run()
            totals.clear()  # the first run loads kernels
            for _ in range(runs):
                run()
        finally:
            pool.retire(runner)  # a profiler cannot be taken off a context

    on_a_runner(pool, measure, call.signature)
    return {layer: total / runs for layer, total in totals.items()}
