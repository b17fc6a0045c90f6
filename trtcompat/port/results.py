"""What became of a file, as plain data that can pass between processes."""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import Enum
from typing import NamedTuple

from trtcompat.port.findings import Remedy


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

    checksum_of_old: int
    compressed: bytes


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
    #: It holds only if no other file of the run uses the shim, so nothing is written yet.
    is_provisional: bool = False
    unsaved: Unsaved | None = None

    # The rest is filled in by `port` alone.
    rewritten: int = 0
    added_line: str = ""
    #: Differences that the ported code no longer shows, so `check` will not report them again.
    notes: list[Diagnostic] = field(default_factory=list)
    moved_to_names: bool = False
    diff: str = ""

    @property
    def failed(self) -> bool:
        return bool(self.problem) and not self.is_bystander

    @property
    def open_diagnostics(self) -> list[Diagnostic]:
        return [found for found in self.diagnostics if found.remedy is not Remedy.HANDLED]
