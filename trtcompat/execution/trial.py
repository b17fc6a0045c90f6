"""Choosing between two equivalent ways by timing real calls, where the faster one varies."""

from __future__ import annotations

_CALLS_A_TURN = 4  # in a row, since each way leaves the CPU's caches in its own state
_PAIRS_OF_TURNS = 4
_TRIAL_CALLS = 2 * _PAIRS_OF_TURNS * _CALLS_A_TURN
_FIRST_REST = 16
_LATER_REST = 2048


class Trial:
    """Now and then another way takes turns with the usual one. It stays if it wins most."""

    def __init__(self) -> None:
        self.chosen = False
        """Whether the next call is to take the other way."""
        self._rest = _FIRST_REST
        self._times: list[float] = []

    def record(self, seconds: float) -> None:
        """The time of a call that followed `chosen`."""
        if self._rest:
            self._rest -= 1
            if not self._rest:
                self.chosen = False
            return
        self._times.append(seconds)
        if len(self._times) < _TRIAL_CALLS:
            self.chosen = len(self._times) // _CALLS_A_TURN % 2 == 1
        else:
            times, self._times, self._rest = self._times, [], _LATER_REST
            self.chosen = _wins_of_the_other(times) >= _PAIRS_OF_TURNS - 1


def _wins_of_the_other(times: list[float]) -> int:
    """Neighbouring turns are compared, so that a change in the machine's load favours neither."""
    turns = [times[at + 1 : at + _CALLS_A_TURN] for at in range(0, _TRIAL_CALLS, _CALLS_A_TURN)]
    medians = [sorted(turn)[len(turn) // 2] for turn in turns]
    return sum(other < usual for usual, other in zip(medians[::2], medians[1::2]))
