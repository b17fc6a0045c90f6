"""Check or port one file."""

from __future__ import annotations

import dataclasses
import difflib
import functools
import os
import zlib
from enum import Enum
from pathlib import Path
from typing import Iterator, Sequence

from trtcompat.files import write_atomically
from trtcompat.port.analysis import Analysis
from trtcompat.port.discovery import Job
from trtcompat.port.documents import Document, Script
from trtcompat.port.findings import Finding, Remedy
from trtcompat.port.notebook import Notebook
from trtcompat.port.reading.module import Module, is_worth_reading
from trtcompat.port.reading.text import UnreadableError, split_lines
from trtcompat.port.results import Diagnostic, FileResult, Unsaved

MAX_FILE_BYTES = 64 << 20
#: One fix can bring another to light, such as a branch that a corrected version test now takes.
_MOST_PASSES = 4


class Mode(Enum):
    CHECK = "check"
    DIFF = "diff"
    WRITE = "write"


def process(job: Job, mode: Mode, may_defer: bool = False) -> FileResult:
    data = b""
    try:
        with open(job.path, "rb") as file:
            data = file.read(MAX_FILE_BYTES + 1)
        if len(data) > MAX_FILE_BYTES:
            raise UnreadableError(f"is larger than the limit of {MAX_FILE_BYTES >> 20} MiB")
        reading = _Reading(job, data)
        if reading.analysis is None:
            return FileResult(job.path)
        if mode is Mode.CHECK:
            return reading.result()
        result = _port(reading, mode)
        result.is_provisional = may_defer and reading.analysis.depends_on_shim
        return result if result.is_provisional else save(result)
    except OSError as error:
        return FileResult(job.path, problem=f"cannot be opened: {error.strerror}")
    except UnreadableError as error:
        problem = str(error)
    except RecursionError:
        problem = "has a chain of definitions that is too long to follow"
    related = is_worth_reading(data.replace(b"\0", b"").decode("latin-1"))
    return FileResult(job.path, problem=problem, is_bystander=not (job.is_named or related))


def save(result: FileResult) -> FileResult:
    """Write what a result has waiting, unless the file has changed since it was read."""
    unsaved, result.unsaved = result.unsaved, None
    if unsaved is None:
        return result
    try:
        if zlib.crc32(Path(result.path).read_bytes()) != unsaved.checksum_of_old:
            return FileResult(result.path, problem="was changed by something else meanwhile")
        if not os.access(result.path, os.W_OK):
            return FileResult(result.path, problem="is read-only")
        write_atomically(result.path, zlib.decompress(unsaved.compressed))
    except OSError as error:
        return FileResult(result.path, problem=f"cannot be saved: {error.strerror}")
    return result


class _Reading:
    """One state of a file, and what the rules make of it."""

    def __init__(self, job: Job, data: bytes) -> None:
        self.job = job
        self.data = data
        is_notebook = job.path.lower().endswith(".ipynb")
        self.document: Document = Notebook(data) if is_notebook else Script(data)
        self.lines = split_lines(self.document.code)
        root = self.document.parse()
        self.analysis = None
        if is_worth_reading(self.document.python):
            module = Module(self.document.python, root, job.settings.target)
            self.analysis = Analysis(module, job.settings)

    @property
    def findings(self) -> list[Finding]:
        return self.analysis.findings if self.analysis else []

    def result(self) -> FileResult:
        result = FileResult(self.job.path, list(map(self.diagnostic, self.findings)))
        if self.analysis:
            result.verdict, result.uses_shim = self.analysis.verdict, self.analysis.uses_shim
        return result

    def ported(self) -> _Reading | None:
        """The next state, or None if there is nothing to rewrite."""
        code = self.analysis.ported(self.document.code) if self.analysis else self.document.code
        if code == self.document.code:
            return None
        data = self.document.encode(code)
        try:
            return _Reading(self.job, data)
        except UnreadableError as error:
            raise UnreadableError(f"was left as it is, because its port {error}") from None

    def diagnostic(self, finding: Finding) -> Diagnostic:
        assert self.analysis
        module = self.analysis.module
        start, end = module.name_span(finding.node)
        number, line_start = module.text.line_number(start), module.text.line_start(start)
        source = self.lines[min(number, len(self.lines)) - 1].rstrip("\r\n")
        return Diagnostic(
            self.job.path,
            *self.document.locate(number),
            column=start - line_start + 1,
            end_column=min(end - line_start, len(source)) + 1,
            code=finding.rule.code,
            rule=finding.rule.name,
            name=finding.subject or finding.rule.name,
            message=finding.message,
            help=finding.help,
            remedy=finding.remedy,
            source=source,
        )


def _port(original: _Reading, mode: Mode) -> FileResult:
    states = [original]
    for _ in range(_MOST_PASSES):
        following = states[-1].ported()
        if following is None:
            break
        states.append(following)
    final = states.pop()
    result = final.result()
    if not states:
        return result
    analyses = [state.analysis for state in states if state.analysis]
    result.rewritten = sum(bool(f.fix) for analysis in analyses for f in analysis.findings)
    result.added_line = "".join(analysis.install_line or "" for analysis in analyses)
    result.moved_to_names = analyses[0].module.addresses_by_position and not result.uses_shim
    result.notes = list(_notes(original, final, renumber=mode is Mode.WRITE))
    if mode is Mode.DIFF:
        result.diff = _diff(original, final)
    else:
        result.unsaved = Unsaved(zlib.crc32(original.data), zlib.compress(final.data, 1))
    return result


def _notes(original: _Reading, final: _Reading, *, renumber: bool) -> Iterator[Diagnostic]:
    """What may now behave differently, of the things that the ported code no longer shows."""
    remaining = {finding.message for finding in final.findings}
    holder = next((finding for finding in original.findings if finding.holds_file), None)
    for finding in original.findings:
        if finding.fix and finding.fix.caveat:
            note = dataclasses.replace(finding, message=finding.fix.caveat.rstrip("."), help="")
        elif finding.message not in remaining and (
            finding.remedy is Remedy.REVIEW or finding is holder
        ):
            note = finding
        else:
            continue
        diagnostic = original.diagnostic(note)
        yield _renumbered(diagnostic, original, final) if renumber else diagnostic


def _renumbered(diagnostic: Diagnostic, original: _Reading, final: _Reading) -> Diagnostic:
    """Point at the place to which a line has moved."""
    label = f":cell {diagnostic.cell}" if diagnostic.cell else ""
    old, new = (dict(state.document.sections())[label] for state in (original, final))
    index = diagnostic.line - 1
    for tag, old_start, old_end, new_start, new_end in _opcodes(old, new):
        if old_start <= index < old_end:
            line = min(new_start + index - old_start, max(new_start, new_end - 1)) + 1
            return diagnostic._replace(line=line, column=diagnostic.column if tag == "equal" else 1)
    return diagnostic


@functools.lru_cache(maxsize=1)
def _opcodes(old: str, new: str) -> Sequence[tuple[str, int, int, int, int]]:
    return difflib.SequenceMatcher(None, split_lines(old), split_lines(new)).get_opcodes()


def _diff(original: _Reading, final: _Reading) -> str:
    lines: list[str] = []
    for (label, old), (_, new) in zip(original.document.sections(), final.document.sections()):
        name = original.job.path + label
        lines += difflib.unified_diff(split_lines(old), split_lines(new), name, name)
    ended = ("\n", "\r")
    return "".join(
        line if line.endswith(ended) else f"{line}\n\\ No newline at end of file\n"
        for line in lines
    )
