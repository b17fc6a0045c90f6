"""What became of a file, as plain data that can pass between processes."""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import Enum
from typing import NamedTuple

from trtcompat.port.findings import Remedy
from trtcompat.port.reading.passing import Passed
from trtcompat.port.reading.situation import Fact
from trtcompat.port.writing.helpers import Helper
from trtcompat.written_for import Decision


class Verdict(Enum):
    FINE = "fine"
    PORTABLE = "portable"
    SHIM = "needs the shim"
    PERSON = "needs a person"


class Diagnostic(NamedTuple):
    """Lines and columns count from 1, in characters, and in a notebook within the cell."""

    path: str
    cell: int | None
    line: int
    column: int
    end_column: int
    code: str
    rule: str
    name: str
    message: str
    help: str
    remedy: Remedy
    source: str

    @property
    def fixable(self) -> bool:
        return self.remedy is Remedy.PORT

    @property
    def full_message(self) -> str:
        return f"{self.message}. {self.help}".strip()

    @property
    def place(self) -> str:
        cell = f":cell {self.cell}" if self.cell else ""
        return f"{self.path}{cell}:{self.line}:{self.column}"


class Unsaved(NamedTuple):
    """A file's new bytes, kept small since thousands of files may be waiting."""

    #: None for a new file.
    checksum_of_old: int | None
    compressed: bytes


@dataclass
class Survey:
    """What a file tells its project, and what it asked of it."""

    told: dict[Fact, str] = field(default_factory=dict)
    asked: set[Fact] = field(default_factory=set)
    helpers: set[str] = field(default_factory=set)
    #: The keys of the modules that it imports only behind a version test.
    avoided: set[str] = field(default_factory=set)
    passed: list[Passed] = field(default_factory=list)


@dataclass
class FileResult:
    path: str
    #: After `port`, those that remain.
    diagnostics: list[Diagnostic] = field(default_factory=list)
    #: None for a file that has nothing to do with TensorRT, or could not be read.
    verdict: Verdict | None = None
    #: Why the file could not be read or written, as a phrase that follows its name.
    problem: str = ""
    #: The problem is in a file that nobody named and that shows no sign of TensorRT.
    is_bystander: bool = False
    uses_shim: bool = False
    written_for: Decision | None = None
    survey: Survey = field(default_factory=Survey)

    # The rest is filled in by `port` alone.
    is_changed: bool = False
    #: It has fixes, which wait for the user to say which version the project is for.
    is_waiting: bool = False
    rewritten: int = 0
    added_lines: list[str] = field(default_factory=list)
    #: What the author should know about the fixes, though it changes no answer.
    notes: list[Diagnostic] = field(default_factory=list)
    moved_to_names: bool = False
    #: What it imports from the module of helpers, and that module's path.
    shared_helpers: list[Helper] = field(default_factory=list)
    helper_module: str = ""
    #: It is such a module itself.
    holds_helpers: bool = False
    unsaved: Unsaved | None = None
    hunks: bytes = b""

    @property
    def failed(self) -> bool:
        return bool(self.problem) and not self.is_bystander

    @property
    def open_diagnostics(self) -> list[Diagnostic]:
        return [found for found in self.diagnostics if found.remedy is not Remedy.HANDLED]
