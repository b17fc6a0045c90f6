"""`trtcompat port`: rewrite old TensorRT code for the target version."""

from __future__ import annotations

import argparse
import sys
from collections import Counter
from typing import TYPE_CHECKING

from trtcompat.port.options import CLEAN, COULD_NOT_WORK, FINDINGS, add_shared_options, jobs_from

if TYPE_CHECKING:
    from trtcompat.port.results import FileResult
    from trtcompat.port.terminal import Terminal

HELP = "rewrite old TensorRT code for TensorRT 10 or 11"

_REBUILD = "Plans have to be rebuilt for the new TensorRT."
_WAITING = "can be ported once you give the version that the code is for, with --written-for."
_COMPARE = (
    "To check the answers, record the original on the old TensorRT and compare on the new one:",
    "  trtcompat run --no-shim --record calls.rec SCRIPT    (before porting)",
    "  trtcompat run --no-shim --compare calls.rec SCRIPT",
    "Without the old TensorRT, record the original without --no-shim.",
)


def configure(parser: argparse.ArgumentParser) -> None:
    add_shared_options(parser)
    parser.add_argument("--diff", action="store_true", help="print the changes, and write nothing")


def main(args: argparse.Namespace) -> int:
    from trtcompat.port import batch, patch
    from trtcompat.port.processing import Mode
    from trtcompat.port.terminal import Terminal, count

    out, errors = Terminal(sys.stdout), Terminal(sys.stderr)
    # With --diff, standard output is a patch and nothing else.
    report = errors if args.diff else out
    totals: Counter[str] = Counter()
    jobs = jobs_from(args)
    changed = []
    for result in batch.run(jobs, Mode.DIFF if args.diff else Mode.WRITE):
        if result.problem:
            errors.problem(result)
        else:
            _describe(report, result, is_done=not args.diff)
        if result.is_changed:
            changed.append(result)
        left = 0 if result.problem else len(result.open_diagnostics)
        totals.update(left=left, failed=result.failed, waiting=int(result.is_waiting))
    for piece in patch.of_files(changed) if args.diff else ():
        out.patch(piece)
    errors.versions(filter(None, (result.written_for for result in changed)))
    share = f"{sum(not result.holds_helpers for result in changed)} of {count(len(jobs), 'file')}"
    open_ = f"; {count(totals['left'], 'finding')} left for a person" if totals["left"] else ""
    report.line(f"{'Would change' if args.diff else 'Changed'} {share}{open_}.")
    if totals["waiting"]:
        report.line(f"{count(totals['waiting'], 'file')} {_WAITING}")
    if any(result.moved_to_names for result in changed):
        report.line(("note: ", "bold"), _REBUILD)
    for line in _COMPARE if changed and not args.diff else ():
        report.line(line)
    is_open = totals["left"] or totals["waiting"]
    return COULD_NOT_WORK if totals["failed"] else FINDINGS if is_open else CLEAN


def _describe(report: Terminal, result: FileResult, *, is_done: bool) -> None:
    from trtcompat.port.terminal import count

    if result.holds_helpers:
        said = "holds" if is_done else "would hold"
        report.line((f"{result.path}: ", "bold"), f"{said} the helpers; commit it with the rest")
        return
    for found in result.open_diagnostics:
        report.diagnostic(found)
    if result.is_changed or result.open_diagnostics:
        rewrote = "rewrote" if is_done else "would rewrite"
        report.verdict(result, f"{rewrote} {count(result.rewritten, 'use')}")
    for line in result.added_lines:
        report.line(f"  + {line}")
    for note in result.notes:
        report.note(note)
