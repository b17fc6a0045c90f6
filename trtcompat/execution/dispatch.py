"""Running checked calls on the pool's lanes: one at a time, overlapped, or layer by layer."""

from __future__ import annotations

import collections
import functools
import time
from threading import get_ident
from typing import Any, Callable, Iterator, TypeVar

from trtcompat.backends.callbacks import layer_timer
from trtcompat.backends.library import Library
from trtcompat.execution.call import Call
from trtcompat.execution.context import ShapesRefusedError
from trtcompat.execution.lane import Lane
from trtcompat.execution.pool import Holder, LanePool

Result = TypeVar("Result")


def on_a_lane(
    pool: LanePool, action: Callable[[Lane, Call], Result], call: Call, holder: Holder = None
) -> Result:
    ticket = [get_ident()]
    profiles = call.layout.profiles
    try:
        lane = pool.take(ticket, profiles, holder)
        result = action(lane, call)
        pool.release(lane)
    except ShapesRefusedError:
        others = tuple(profile for profile in profiles if profile != lane.profile)
        pool.recover(ticket)
        # TensorRT 8 and 9 tell only part of a range of values, so another profile may fit.
        if not (call.layout.values and others):
            raise
        call.layout.profiles = others
        return on_a_lane(pool, action, call, holder)
    except BaseException:
        pool.recover(ticket)
        raise
    return result


def overlapped(pool: LanePool, calls: Iterator[Call]) -> Iterator[dict[str, Any]]:
    """Outputs in order. No lane is held across a yield, so the loop may be left at any point."""
    started: collections.deque[tuple[Lane, Call]] = collections.deque()
    failure = None
    while failure is None:
        try:
            started.append(on_a_lane(pool, _start, next(calls)))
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


def _start(lane: Lane, call: Call) -> tuple[Lane, Call]:
    lane.start(call)
    return lane, call


def _finish(pool: LanePool, lane: Lane, call: Call) -> dict[str, Any]:
    ticket = [get_ident()]
    try:
        while call.outcome is None:
            pool.check_not_forked()
            if pool.claim(lane, ticket):
                if lane.pending is call:
                    lane.settle()
                pool.release(lane)
            else:  # another thread has the lane, and is settling the call
                time.sleep(0.0001)
    except BaseException:
        pool.recover(ticket)
        raise
    if isinstance(call.outcome, Exception):
        raise call.outcome
    return call.outcome


def layer_times(pool: LanePool, library: Library, call: Call, runs: int) -> dict[str, float]:
    """Mean milliseconds for each layer."""
    totals: dict[str, float] = {}
    timer = layer_timer(library, totals)

    def measure(lane: Lane, call: Call) -> None:
        run = functools.partial(lane.run_with, call, lane.context.profiled(timer))
        try:
            run()
            totals.clear()  # the first run loads kernels
            for _ in range(runs):
                run()
        finally:
            pool.retire(lane)  # a profiler cannot be taken off a context

    on_a_lane(pool, measure, call)
    return {layer: total / runs for layer, total in totals.items()}
