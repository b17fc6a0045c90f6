"""The table of version by provider that a matrix run ends with."""

from __future__ import annotations

from pathlib import Path
from typing import Mapping, NamedTuple
from xml.etree import ElementTree

from trtcompat.catalog.releases import RELEASES
from trtcompat.testing.matrix import PROVIDERS, TIERS, Cell

NO_PROVIDER = "no provider"


class Outcome(NamedTuple):
    passed: int = 0
    failed: int = 0
    skipped: int = 0
    skip_reason: str = ""  # the session as a whole was skipped
    failure: str = ""  # it failed in a way that the counts do not show

    @classmethod
    def from_junit(cls, report: Path) -> Outcome:
        cases = [{part.tag for part in case} for case in ElementTree.parse(report).iter("testcase")]
        failed = sum(bool(case & {"failure", "error"}) for case in cases)
        skipped = sum("skipped" in case and not case & {"failure", "error"} for case in cases)
        return cls(len(cases) - failed - skipped, failed, skipped)

    def __str__(self) -> str:
        counts = {"FAILED": self.failed, "passed": self.passed, "skipped": self.skipped}
        words = [f"{count} {word}" for word, count in counts.items() if count]
        if self.failure:
            words.insert(0, f"FAILED ({self.failure})")
        return ", ".join(words) or "skipped"


def as_markdown(outcomes: Mapping[Cell, Outcome]) -> str:
    header, *rows = _rows(outcomes, "<br>")
    lines = [f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows)]
    return "\n".join([*lines, "", *(f"- {note}" for note in _notes(outcomes)), ""])


def print_table(outcomes: Mapping[Cell, Outcome]) -> None:
    from rich.console import Console
    from rich.table import Table

    header, *rows = _rows(outcomes, "\n")
    table = Table(*header)
    for row in rows:
        table.add_row(*row)
    console = Console(markup=False, highlight=False)
    if not console.is_terminal:
        console.width = 200  # a log has no edge to wrap at
    console.print(table, *_notes(outcomes), sep="\n")


def _rows(outcomes: Mapping[Cell, Outcome], separator: str) -> list[list[str]]:
    """The header, then a row for each version and tier, with a line in a cell for each Python."""
    used = {cell.provider for cell in outcomes}
    providers = [provider for provider in (*PROVIDERS, None) if provider in used]
    rows = [["TensorRT", "evidence", *(provider or NO_PROVIDER for provider in providers)]]
    for version in RELEASES:
        for tier in TIERS:
            own = {c: o for c, o in outcomes.items() if (c.tensorrt, c.tier) == (version, tier)}
            texts = [
                separator.join(f"py{c.python}: {o}" for c, o in own.items() if c.provider == name)
                for name in providers
            ]
            if own:
                rows.append([version, tier, *texts])
    return rows


def _notes(outcomes: Mapping[Cell, Outcome]) -> list[str]:
    skipped = ((cell.tier, outcome.skip_reason) for cell, outcome in outcomes.items())
    return [f"Skipped ({tier}): {reason}." for tier, reason in dict.fromkeys(skipped) if reason]
