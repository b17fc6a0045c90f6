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

_REBUILD = (
    "Plans have to be rebuilt for the new TensorRT. A rebuilt one lists its outputs in the order "
    "that the model declares them and keeps int64 tensors as int64, where TensorRT 8 did neither: "
    "compare the results once."
)
_KEEP_TOGETHER = (
    "The shim changes how this file's engines look. Files that run them, or share its contexts, "
    "should keep their old calls too."
)


def configure(parser: argparse.ArgumentParser) -> None:
    add_shared_options(parser)
    parser.add_argument("--diff", action="store_true", help="print the changes, and write nothing")


def main(args: argparse.Namespace) -> int:
    from trtcompat.port import batch
    from trtcompat.port.processing import Mode
    from trtcompat.port.terminal import Terminal, count

    out, errors = Terminal(sys.stdout), Terminal(sys.stderr)
    # With --diff, standard output is a patch and nothing else.
    report = errors if args.diff else out
    totals: Counter[str] = Counter()
    jobs = jobs_from(args)
    for result in batch.run(jobs, Mode.DIFF if args.diff else Mode.WRITE):
        if result.problem:
            errors.problem(result)
        out.diff(result.diff)
        _describe(report, result, "would rewrite" if args.diff else "rewrote")
        totals.update(
            changed=int(bool(result.rewritten or result.added_line)),
            left=len(result.open_diagnostics),
            failed=result.failed,
            moved=result.moved_to_names,
        )
    changed = f"{totals['changed']} of {count(len(jobs), 'file')}"
    left = f"; {count(totals['left'], 'finding')} left for a person" if totals["left"] else ""
    report.line(f"{'Would change' if args.diff else 'Changed'} {changed}{left}.")
    if totals["moved"]:
        report.line(("note: ", "bold"), _REBUILD)
    return COULD_NOT_WORK if totals["failed"] else FINDINGS if totals["left"] else CLEAN


def _describe(report: Terminal, result: FileResult, rewrote: str) -> None:
    from trtcompat.port.findings import Remedy
    from trtcompat.port.terminal import count

    for found in result.open_diagnostics:
        report.diagnostic(found)
    if result.rewritten or result.added_line or result.open_diagnostics:
        report.verdict(result, f"{rewrote} {count(result.rewritten, 'use')}")
    if result.added_line:
        report.line(f"  + {result.added_line}")
    for note in result.notes:
        report.note(note)
    if any(note.remedy is Remedy.SHIM for note in result.notes):
        report.line(f"  {_KEEP_TOGETHER}")
