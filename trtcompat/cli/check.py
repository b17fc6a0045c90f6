"""`trtcompat check`: report the code that the target TensorRT breaks or reads differently."""

from __future__ import annotations

import argparse
import sys
from collections import Counter
from typing import TYPE_CHECKING, Iterable, Iterator

from trtcompat.port.options import CLEAN, COULD_NOT_WORK, FINDINGS, add_shared_options, jobs_from

if TYPE_CHECKING:
    from trtcompat.port.results import Diagnostic, FileResult

HELP = "find code that TensorRT 10 or 11 breaks or silently changes"

_REMEDIES = {
    "port": "fixable",
    "shim": "for the shim",
    "review": "to review",
    "person": "by hand",
    "handled": "handled",
}


def configure(parser: argparse.ArgumentParser) -> None:
    add_shared_options(parser)
    parser.add_argument("--format", choices=("text", "json", "github", "sarif"), default="text")
    parser.add_argument(
        "--show-handled",
        action="store_true",
        help="list in full the old names that a version test or the installed shim sees to",
    )


def main(args: argparse.Namespace) -> int:
    from trtcompat.port import batch, formats
    from trtcompat.port.processing import Mode

    tally = _Tally(count_handled=args.show_handled)
    jobs = jobs_from(args, show_handled=args.show_handled, show_guarded=args.format == "text")
    diagnostics = tally.watch(batch.run(jobs, Mode.CHECK))
    if args.format == "text":
        _print_text(diagnostics, tally, len(jobs))
    else:
        sys.stdout.writelines(formats.FORMATS[args.format](diagnostics))
    return COULD_NOT_WORK if tally.failures else FINDINGS if tally.open else CLEAN


class _Tally:
    """Counts what streams past, so that no file's diagnostics have to be kept."""

    def __init__(self, *, count_handled: bool) -> None:
        self.count_handled = count_handled
        self.failures = self.open = self.fixable = 0
        self.verdicts: list[tuple[FileResult, str]] = []

    def watch(self, results: Iterable[FileResult]) -> Iterator[Diagnostic]:
        from trtcompat.port.terminal import Terminal

        errors = Terminal(sys.stderr)
        for result in results:
            if result.problem:
                errors.problem(result)
            yield from result.diagnostics
            counted = result.diagnostics if self.count_handled else result.open_diagnostics
            remedies = Counter(found.remedy.value for found in counted)
            self.failures += result.failed
            self.open += len(result.open_diagnostics)
            self.fixable += remedies["port"]
            result.diagnostics = []
            if result.verdict:
                details = [
                    f"{remedies[key]} {said}" for key, said in _REMEDIES.items() if remedies[key]
                ]
                if result.uses_shim and not remedies["shim"]:
                    details.insert(0, "installed")
                self.verdicts.append((result, ", ".join(details)))


def _print_text(diagnostics: Iterable[Diagnostic], tally: _Tally, files: int) -> None:
    from trtcompat.port.findings import Remedy
    from trtcompat.port.terminal import Terminal, count

    out = Terminal(sys.stdout)
    for found in diagnostics:
        if found.remedy is Remedy.HANDLED and not tally.count_handled:
            out.guarded(found)
        else:
            out.diagnostic(found)
    for result, details in sorted(tally.verdicts, key=lambda pair: pair[0].path):
        out.verdict(result, details)
    unread = f" {count(tally.failures, 'file')} could not be read." if tally.failures else ""
    out.line(f"{count(tally.open, 'finding')} in {count(files - tally.failures, 'file')}.{unread}")
    if tally.open:
        Terminal(sys.stderr).versions(filter(None, (r.written_for for r, _ in tally.verdicts)))
    if tally.fixable:
        out.line(("[*]", "cyan"), f" {tally.fixable} fixable with `trtcompat port`.")
