"""One recording or one comparison, from before the program starts until it has ended."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Collection, NamedTuple

from trtcompat.comparison import DEFAULT_TOLERANCE, checked_tolerance
from trtcompat.recording import archive
from trtcompat.recording.calls import Limits
from trtcompat.recording.differences import compare_runs
from trtcompat.recording.spool import Spool


class Outcome(NamedTuple):
    calls: int
    """How many were recorded, or found to be the same."""
    passed: bool
    lines: list[str]
    left_out: list[str]
    details: str = ""
    """Of a comparison, as JSON."""

    def __str__(self) -> str:
        return "\n  ".join(self.lines + self.left_out)


class Recorder:
    def __init__(self, path: Path, calls: int | None = None, nbytes: int | None = None) -> None:
        self._path = path.absolute()  # the program may change its folder
        archive.check_target(self._path)
        default = Limits()
        self.spool = Spool(Limits(calls or default.calls, nbytes or default.nbytes))

    def finish(self) -> Outcome:
        """With no call to save, no file is written."""
        recording = self.spool.collect()
        count = len(recording.calls)
        if count:
            archive.save(recording, self._path)
            size = self._path.stat().st_size / 2**20
            said = f"recorded {count} call{'s' * (count > 1)} in {self._path} ({size:.1f} MiB)."
        else:
            said = f"no engine call was recorded, so {self._path} was not written."
        return Outcome(count, count > 0, [said], [f"Left out: {x}" for x in recording.omissions()])


class Comparer:
    def __init__(self, path: Path, tolerance: float | None, allowed: Collection[str]) -> None:
        self._path = path.absolute()
        self._tolerance = DEFAULT_TOLERANCE if tolerance is None else checked_tolerance(tolerance)
        self._allowed = allowed
        with archive.opened(self._path) as recording:
            calls, nbytes = recording.limits
        # Room for more warm-up calls, wider types, and threads that come in another order.
        self.spool = Spool(Limits(2 * calls, 2 * nbytes))

    def finish(self) -> Outcome:
        with archive.opened(self._path) as old:
            report = compare_runs(self.spool.collect(), old, self._tolerance, self._allowed)
        details = json.dumps(report.to_json(), indent=2)
        left_out = [f"Not compared: {what}" for what in report.not_compared]
        return Outcome(report.compared, report.result == "same", report.lines(), left_out, details)
