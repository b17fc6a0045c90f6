"""Check or port one file."""

from __future__ import annotations

import dataclasses
import difflib
import functools
import zlib
from enum import Enum
from typing import Iterator, NamedTuple, Sequence

from trtcompat.port import loading, patch
from trtcompat.port.analysis import Analysis
from trtcompat.port.discovery import Job
from trtcompat.port.findings import Finding, Remedy
from trtcompat.port.project.graph import Modules
from trtcompat.port.reading import passing
from trtcompat.port.reading.flow import Flow
from trtcompat.port.reading.links import Links, key_of
from trtcompat.port.reading.module import Module, mentions_tensorrt
from trtcompat.port.reading.situation import Exchange, Goal, Situation
from trtcompat.port.reading.text import UnreadableError, split_lines
from trtcompat.port.reading.tree import Tree
from trtcompat.port.results import Diagnostic, FileResult, Survey, Unsaved
from trtcompat.port.writing import tidy
from trtcompat.port.writing.helpers import Helper

#: One fix can bring another to light, such as a branch that a corrected version test now takes.
_MOST_PASSES = 10
_AUTOMATIC = (Remedy.PORT, Remedy.SHIM)


class Mode(Enum):
    CHECK = "check"
    DIFF = "diff"
    WRITE = "write"


class Task(NamedTuple):
    job: Job
    #: None for a file with no bearing on TensorRT, which only has to parse.
    situation: Situation | None
    mode: Mode


def process(task: Task, modules: Modules) -> FileResult:
    """Nothing is written yet, since another file may change the result."""
    job, data = task.job, b""
    try:
        data = loading.read_bytes(job.path)
        if task.situation is None:
            loading.document_of(job.path, data).parse()
            return FileResult(job.path)
        reading = _Reading(job, data, Exchange(task.situation), modules)
        module = reading.analysis.module
        if task.situation.is_imported:
            modules.keep(key_of(task.situation.path), module.types.links, len(data))
        result = reading.result() if task.mode is Mode.CHECK else _port(reading, task.mode)
        result.survey.passed = list(dict.fromkeys(passing.passed_on(module.types)))
        result.survey.avoided = module.avoided_modules()
        return result
    except OSError as error:
        return FileResult(job.path, problem=f"cannot be opened: {error.strerror}")
    except UnreadableError as error:
        problem = str(error)
    except RecursionError:
        problem = "has a chain of definitions that is too long to follow"
    related = mentions_tensorrt(data.replace(b"\0", b"").decode("latin-1"))
    return FileResult(job.path, problem=problem, is_bystander=not (job.is_named or related))


def with_change(result: FileResult, old: bytes | None, new: bytes, mode: Mode) -> FileResult:
    """`old` is None for a file that is not there yet."""
    if mode is Mode.DIFF:
        result.hunks = patch.hunks(old or b"", new)
    else:
        result.unsaved = Unsaved(None if old is None else zlib.crc32(old), zlib.compress(new, 1))
    return result


class _Reading:
    """One state of a file, and what the rules make of it."""

    def __init__(
        self, job: Job, data: bytes, facts: Exchange, modules: Modules, *, is_original: bool = True
    ) -> None:
        self.job = job
        self.data = data
        self._modules = modules
        self.document = loading.document_of(job.path, data)
        self.lines = split_lines(self.document.code)
        links = Links(Flow(Tree(self.document.parse())), facts.situation.path, modules)
        goal = Goal(job.settings.target, job.settings.oldest, job.settings.ignore)
        self.analysis = Analysis(
            Module(self.document.python, links, goal, facts), job.settings, is_original=is_original
        )
        self.shared_helpers: list[Helper] = []

    @functools.cached_property
    def blemishes(self) -> set[str]:
        return tidy.blemishes(self.analysis.module)

    def result(self) -> FileResult:
        analysis, facts = self.analysis, self.analysis.module.facts
        result = FileResult(self.job.path, list(map(self.diagnostic, analysis.findings)))
        result.verdict, result.uses_shim = analysis.verdict, analysis.uses_shim
        result.survey = Survey(facts.told, facts.asked, facts.helpers)
        if analysis.module.uses_tensorrt:
            result.written_for = analysis.module.written_for
        return result

    def ported(self, original: _Reading) -> _Reading | None:
        """The next state, or None if there is nothing to rewrite."""
        module = self.analysis.module
        tidying = [] if self is original else list(tidy.fixes(module, lambda: original.blemishes))
        code, self.shared_helpers = self.analysis.ported(self.document.code, tidying)
        if code == self.document.code:
            return None
        data = self.document.encode(code)
        # The names that showed the version may be gone from the new text.
        module.facts.situation = dataclasses.replace(
            module.situation, written_for=module.written_for
        )
        try:
            return _Reading(self.job, data, module.facts, self._modules, is_original=False)
        except UnreadableError as error:
            raise UnreadableError(f"was left as it is, because its port {error}") from None

    def diagnostic(self, finding: Finding) -> Diagnostic:
        module = self.analysis.module
        start, end = self.analysis.span(finding)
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
        following = states[-1].ported(original)
        if following is None:
            break
        states.append(following)
    final = states.pop()
    result = final.result()
    if not states:
        if original.analysis.is_waiting:
            result.is_waiting = True
            result.diagnostics = [d for d in result.diagnostics if d.remedy not in _AUTOMATIC]
        return result
    analyses = [state.analysis for state in states]
    result.written_for = original.analysis.module.written_for
    result.rewritten = sum(bool(f.fix) for analysis in analyses for f in analysis.findings)
    result.added_lines = list(filter(None, (analysis.install_line for analysis in analyses)))
    result.moved_to_names = analyses[0].module.addresses_by_position and not result.uses_shim
    result.notes = list(_notes(original, final, renumber=mode is Mode.WRITE))
    result.shared_helpers = [helper for state in states for helper in state.shared_helpers]
    home = original.analysis.module.situation.helper_module
    result.helper_module = home.path if home else ""
    result.is_changed = True
    return with_change(result, original.data, final.data, mode)


def _notes(original: _Reading, final: _Reading, *, renumber: bool) -> Iterator[Diagnostic]:
    """What the author should know about the fixes, though it changes no answer."""
    for finding in original.analysis.findings:
        if finding.fix and finding.fix.caveat:
            note = dataclasses.replace(finding, message=finding.fix.caveat.rstrip("."), help="")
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
