"""Choosing the faster of equivalent ways by timing real calls, where it depends on the machine."""

from __future__ import annotations

from typing import Generic, Sequence, TypeVar

Way = TypeVar("Way")
_CALLS_A_TURN = 6  # in a row, since each way leaves the CPU's caches in its own state
_TURNS = 2


class Trial(Generic[Way]):
    """The ways take turns, starting with the first. Then the fastest stays."""

    def __init__(self, ways: Sequence[Way]) -> None:
        self.way = ways[0]
        self._ways = ways
        self._times: list[list[float]] = [[] for _ in ways]
        self._calls = 0
        self._length = _CALLS_A_TURN * _TURNS * len(ways)

    def record(self, seconds: float) -> None:
        """The time of a call that used `way`."""
        if self._calls >= self._length:
            return
        self._times[self._turn()].append(seconds)
        self._calls += 1
        if self._calls < self._length:
            self.way = self._ways[self._turn()]
        else:
            medians = [sorted(times)[len(times) // 2] for times in self._times]
            self.way = self._ways[medians.index(min(medians))]

    def _turn(self) -> int:
        return self._calls // _CALLS_A_TURN % len(self._ways)
