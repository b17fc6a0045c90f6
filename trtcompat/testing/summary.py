"""The table of version by provider that a matrix run ends with."""

from __future__ import annotations

import ast
from pathlib import Path
from typing import Mapping, NamedTuple
from xml.etree import ElementTree

from trtcompat.catalog.releases import RELEASES
from trtcompat.testing.matrix import PROVIDERS, TIERS, Cell
from trtcompat.testing.unsimulated import BUILT, SKIP_PREFIX

NO_PROVIDER = "no provider"


class Outcome(NamedTuple):
    passed: int = 0
    failed: int = 0
    skipped: int = 0
    skip_reason: str = ""  # the session as a whole was skipped
    failure: str = ""  # it failed in a way that the counts do not show
    built: int = 0  # got as far as a plan from the real builder
    unsimulated: tuple[str, ...] = ()  # the reason of each test that met the simulator's limits
    answers: str = ""  # how its engine calls compare with the baseline's

    @classmethod
    def from_junit(cls, report: Path) -> Outcome:
        tree = ElementTree.parse(report)
        cases = [{part.tag: part for part in case} for case in tree.iter("testcase")]
        others = [case for case in cases if not case.keys() & {"failure", "error"}]
        skips = [_unsimulated(case["skipped"]) for case in others if "skipped" in case]
        return cls(
            passed=len(others) - len(skips),
            failed=len(cases) - len(others),
            skipped=skips.count(""),
            answers=_answers(tree),
            built=skips.count(BUILT),
            unsimulated=tuple(reason for reason in skips if reason not in ("", BUILT)),
        )

    def __str__(self) -> str:
        counts = {
            "FAILED": self.failed,
            "passed": self.passed,
            "built only": self.built,
            "not simulated": len(self.unsimulated),
            "skipped": self.skipped,
        }
        words = [f"{count} {word}" for word, count in counts.items() if count]
        if self.failure:
            words.insert(0, f"FAILED ({self.failure})")
        return "; ".join(filter(None, [", ".join(words) or "skipped", self.answers]))


def _answers(report: ElementTree.ElementTree[ElementTree.Element]) -> str:
    """From the properties that `trtcompat.recording.per_test` gives the tests."""
    phrases = {
        "different": "{} DIFFER from the baseline",
        "same": "{} calls as the baseline",
        "unrecorded": "{} not in the baseline",
        "recorded": "baseline of {} calls",
    }
    said = []
    for name, phrase in phrases.items():
        found = report.iterfind(f".//property[@name='trtcompat-{name}']")
        total = sum(int(each.attrib["value"]) for each in found)
        said += [phrase.format(total)] if total else []
    return ", ".join(said)


def _unsimulated(skip: ElementTree.Element) -> str:
    """The reason, if `pytest_skips` gave it. That of a whole module is in a tuple's `repr`."""
    is_module = skip.get("message") == "collection skipped"
    text = ast.literal_eval(skip.text or "")[2] if is_module else skip.get("message", "")
    return str(text[len(SKIP_PREFIX) :]) if text.startswith(SKIP_PREFIX) else ""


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
    met = (reason for outcome in outcomes.values() for reason in outcome.unsimulated)
    return [
        *(f"Skipped ({tier}): {reason}." for tier, reason in dict.fromkeys(skipped) if reason),
        *(f"Not simulated: {reason}" for reason in dict.fromkeys(met)),
    ]
