"""An engine's runners, and who has each.

A thread claims a runner by entering a ticket for it in one dict, which is a single atomic step. So
an uncontended call takes no lock, and after an exception at any point, Ctrl-C included, the
ticket shows what to give back.
"""

from __future__ import annotations

import contextlib
import os
import queue
import time
import weakref
from threading import get_ident
from typing import Any, Callable, Iterator, List, Optional, Sequence

from trtcompat.backends.loaded import LoadedEngine
from trtcompat.cuda.blocks import BlockCache
from trtcompat.cuda.host import leak
from trtcompat.cuda.primary_context import FORKED
from trtcompat.cuda.provider import Provider
from trtcompat.errors import ExecutionError, OutOfMemoryError
from trtcompat.execution.call import Signature
from trtcompat.execution.graphs import GraphPolicy
from trtcompat.execution.runner import PooledRunner
from trtcompat.locks import Lock

Ticket = List[int]
"""The claiming thread's id, in a list so that each call's ticket is a distinct object."""
Holder = Optional["weakref.ref[Any]"]

# Waking a thread for each call costs more than a small model, so those that run may go on a while.
_OVERTAKING_SECONDS = 0.002
_CLOSED = "The engine is closed. Load it again, and close it only after its last call."
_PROFILE_HELD = (
    "An open runner() holds the only profile that fits, or a CUDA graph of yours does, and this "
    "TensorRT lets one context at a time use a profile. Make the call on that runner, close it, "
    "or build the engine with a second copy of the profile."
)


class RunnerPool:
    """Owns the engine: it is destroyed with the last runner, after `close`."""

    def __init__(
        self,
        loaded: LoadedEngine,
        provider: Provider,
        *,
        dynamic: bool,
        limit: int,
        cuda_graphs: GraphPolicy,
    ) -> None:
        self.limit = limit
        """How many runners there may be, besides those that users hold."""
        self._loaded: LoadedEngine | None = loaded
        self._provider = provider
        self.blocks = BlockCache(provider)
        self._exclusive = dynamic and loaded.adapter.exclusive_profiles
        self._cuda_graphs = cuda_graphs
        self._closed = ""
        self._start_empty()
        _pools.add(self)

    def _start_empty(self) -> None:
        self._runners: tuple[PooledRunner, ...] = ()
        self._owners: dict[PooledRunner, Ticket] = {}
        self._visitors: dict[int, Ticket] = {}
        self._turnstile = Lock()
        self._overdue: Ticket | None = None
        """The thread in the turnstile, once no other may overtake it any more."""
        # Not an Event, whose inner lock stays held if Ctrl-C comes at the wrong moment.
        self._released: queue.SimpleQueue[None] = queue.SimpleQueue()
        self._changing_runners = Lock()

    def replay(self, feeds: Any, out: Any, holder: Holder) -> dict[str, Any] | None:
        """The outputs, if the first free runner just made such a call. Written out for speed."""
        ticket = [get_ident()]
        try:
            for runner in self._runners:
                if runner.holder is holder and self._owners.setdefault(runner, ticket) is ticket:
                    outputs, replay = None, runner.replay
                    if replay and not (runner.pending or self._overdue or self._closed):
                        outputs = replay.run(feeds, out) if runner.holder is holder else None
                    del self._owners[runner]
                    if self._visitors or self._closed:
                        self._tell_of_release()
                    return outputs
        except BaseException:
            self.recover(ticket)
            raise
        return None

    def take(
        self, ticket: Ticket, profiles: Sequence[int], holder: Holder = None, stream: int = 0
    ) -> PooledRunner:
        """A runner on one of the profiles, if possible not at work on another than `stream`.

        After any exception, call `recover`.
        """
        if not self._overdue:
            for runner in self._runners:
                if runner.pending is None and self._owners.setdefault(runner, ticket) is ticket:
                    suits = runner.profile == profiles[0] and runner.holder is holder
                    if suits and runner.is_free_for(stream) and not self._closed:
                        return runner
                    self.release(runner)
        with self.visit(ticket), self._turnstile:
            attempts = 0
            while True:
                while not self._released.empty():
                    self._released.get()
                self._check_open()
                found = self._find(ticket, profiles, holder, stream)
                if found is not None:
                    found.holder, self._overdue = holder, None
                    return found
                attempts += 1
                if attempts == 2:  # a running thread was quicker
                    time.sleep(_OVERTAKING_SECONDS)
                    self._overdue = ticket
                    continue
                with contextlib.suppress(queue.Empty):  # Ctrl-C can stop a release from telling us
                    self._released.get(timeout=0.05)

    def claim(self, runner: PooledRunner, ticket: Ticket) -> bool:
        return self._owners.setdefault(runner, ticket) is ticket

    def release(self, runner: PooledRunner) -> None:
        del self._owners[runner]
        self._tell_of_release()

    def _tell_of_release(self) -> None:
        if self._visitors:
            self._released.put(None)
        if self._closed:
            self._close_what_is_free()

    def recover(self, ticket: Ticket) -> None:
        self._visitors.pop(id(ticket), None)
        if self._overdue is ticket:
            self._overdue = None
        for runner, owner in list(self._owners.items()):
            if owner is ticket:
                if runner in self._runners:
                    runner.recover()
                self.release(runner)

    def retire(self, runner: PooledRunner) -> None:
        """Close a runner that the caller has claimed, and still has to release."""
        with self._changing_runners:
            if runner in self._runners:
                runner.recover()
                with self._provider.context.active():
                    runner.close()
                self._runners = tuple(other for other in self._runners if other is not runner)

    def hand_over(self, giver: Holder, taker: Holder, signature: Signature) -> None:
        """Let `taker` hold a runner that has run the signature: the giver's, or one not held."""
        with self._turnstile:
            for runner in self._held_by(giver) + self._unheld():
                if signature in runner.context.has_run:
                    runner.holder = taker
                    return

    def dismiss(self, holder: Holder) -> None:
        """End a user's hold on a runner."""
        for runner in self._runners:
            if runner.holder is holder:
                runner.holder = None
                ticket = [get_ident()]
                if len(self._unheld()) > self.limit and self.claim(runner, ticket):
                    self.retire(runner)
                    self.release(runner)

    @contextlib.contextmanager
    def visit(self, ticket: Ticket) -> Iterator[LoadedEngine]:
        """Keep the engine from being destroyed, without a runner."""
        try:
            self._visitors[id(ticket)] = ticket
            yield self._check_open()
        finally:
            self._visitors.pop(id(ticket), None)
            if self._closed:
                self._close_what_is_free()

    def while_idle(self, ticket: Ticket, action: Callable[[], None]) -> None:
        """Act once every call has finished, and before another starts. Then call `recover`."""
        with self.visit(ticket), self._turnstile:
            self._overdue = ticket
            for runner in self._runners:
                while not self.claim(runner, ticket):
                    time.sleep(0.0005)
                if runner in self._runners:
                    runner.drain()
            action()

    def close(self) -> None:
        """Calls in flight finish first. One in this thread, under a signal handler, does later."""
        self._closed = self._closed or _CLOSED
        self._released.put(None)
        me = [get_ident()]
        while any(t != me for t in [*self._owners.values(), *self._visitors.values()]):
            time.sleep(0.001)
        self._close_what_is_free()

    def check_not_forked(self) -> None:
        if self._closed is FORKED:
            raise ExecutionError(FORKED)

    def _check_open(self) -> LoadedEngine:
        if self._closed or self._loaded is None:
            raise ExecutionError(self._closed)
        return self._loaded

    def _close_what_is_free(self) -> None:
        with self._changing_runners:
            ticket = [get_ident()]
            for runner in self._runners:
                if self.claim(runner, ticket):
                    try:
                        self.retire(runner)
                    finally:
                        del self._owners[runner]
            if self._loaded is not None and not self._runners and not self._visitors:
                loaded, self._loaded = self._loaded, None
                with self._provider.context.active():
                    self.blocks.close()
                    loaded.close()

    def _held_by(self, holder: Holder) -> list[PooledRunner]:
        return [each for each in self._runners if holder is not None and each.holder is holder]

    def _unheld(self) -> list[PooledRunner]:
        return [
            runner for runner in self._runners if runner.holder is None or runner.holder() is None
        ]

    def _find(
        self, ticket: Ticket, profiles: Sequence[int], holder: Holder, stream: int
    ) -> PooledRunner | None:
        """Runs in the turnstile, so that only one thread assigns profiles."""
        own = self._held_by(holder)
        usable = own + self._unheld()
        if self._exclusive:
            held = {runner.profile for runner in self._runners if runner not in usable}
            profiles = [profile for profile in profiles if profile not in held]
            if not profiles:
                raise ExecutionError(_PROFILE_HELD)
        # Overtaking a detached call stalls `map`, so it is the last resort.
        for overtake in (False, True):
            for profile in profiles:
                runner = self._find_for(profile, ticket, own, overtake, stream)
                if runner is not None:
                    for other in own:
                        other.holder = None
                    return runner
        return None

    def _find_for(
        self, profile: int, ticket: Ticket, own: list[PooledRunner], overtake: bool, stream: int
    ) -> PooledRunner | None:
        def claim_one(runners: list[PooledRunner]) -> PooledRunner | None:
            for runner in runners:
                if (overtake or runner.is_free_for(stream)) and self.claim(runner, ticket):
                    if runner in self._runners:
                        runner.settle()
                        return runner
                    self.release(runner)
            return None

        if self._exclusive and any(runner.profile == profile for runner in self._runners):
            return claim_one(
                [runner for runner in own + self._unheld() if runner.profile == profile]
            )
        runners = own or self._unheld()
        found = claim_one([runner for runner in runners if runner.profile == profile])
        if found is None and not own and len(runners) < self.limit:
            found = self._add_runner(ticket, others=len(runners))
        found = found or claim_one(runners)
        if found is not None and found.profile != profile:
            self._select_profile(found, profile)
        return found

    def _add_runner(self, ticket: Ticket, others: int) -> PooledRunner | None:
        try:
            with self._provider.context.active():
                runner = PooledRunner(
                    self._check_open(), self._provider, self.blocks, self._cuda_graphs
                )
        except OutOfMemoryError:
            if not others:
                raise
            self.limit = others  # make do with the runners that fit
            return None
        self.claim(runner, ticket)
        with self._changing_runners:
            self._runners += (runner,)
        if self._exclusive or runner.context.has_profile():
            return runner
        # A profile whose minimum is its maximum looks static, but still has one owner. Asking
        # for it now would crash TensorRT 8.
        self._exclusive = True
        self.retire(runner)
        self.release(runner)
        return None

    def _select_profile(self, runner: PooledRunner, profile: int) -> None:
        try:
            with self._provider.context.active():
                runner.select_profile(profile)
        except BaseException:
            self.retire(runner)  # which profile it owns now is unknown
            raise

    def _abandon_after_fork(self) -> None:
        leak((self._loaded, self._runners, self.blocks))  # their destructors would call CUDA
        self._closed = FORKED
        self._loaded = None
        self._start_empty()


def _abandon_all() -> None:
    for pool in _pools:
        pool._abandon_after_fork()


_pools: weakref.WeakSet[RunnerPool] = weakref.WeakSet()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_abandon_all)
