"""Diagnostics and diffs for people, in colour on a terminal."""

from __future__ import annotations

import re
from typing import Iterable, TextIO

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from trtcompat.port.findings import Remedy
from trtcompat.port.reading.text import split_lines
from trtcompat.port.results import Diagnostic, FileResult, Verdict
from trtcompat.written_for import Decision

_MARKS = {
    Remedy.PORT: "[*]",
    Remedy.SHIM: "[shim]",
    Remedy.REVIEW: "[review]",
    Remedy.PERSON: "[by hand]",
    Remedy.HANDLED: "[handled]",
}
_VERDICT_STYLES = {
    Verdict.FINE: "green",
    Verdict.PORTABLE: "cyan",
    Verdict.SHIM: "yellow",
    Verdict.PERSON: "red",
}
_DIFF_STYLES = {"+": "green", "-": "red", "@": "cyan"}
_CONTROL = re.compile(r"[\x00-\x08\x0a-\x1f\x7f-\x9f\u2028\u2029]")
_MOST_COLUMNS = 160
_MOST_VERSIONS = 3


def count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


class Terminal:
    def __init__(self, stream: TextIO) -> None:
        self._stream = stream
        self._console = Console(file=stream, soft_wrap=True)
        self._coloured = self._console.is_terminal

    def line(self, *parts: str | tuple[str, str]) -> None:
        """Print pieces of text, each with an optional style. None of it is read as markup."""
        styled = [(part, "") if isinstance(part, str) else part for part in parts]
        styled = [(self._printable(text), style) for text, style in styled]
        if self._coloured:
            self._console.print(Text.assemble(*styled))
        else:
            print("".join(text for text, _ in styled), file=self._stream)

    def diagnostic(self, found: Diagnostic) -> None:
        colour = "yellow" if found.remedy in (Remedy.REVIEW, Remedy.HANDLED) else "red"
        self.line(
            (f"{found.place}: ", "bold"),
            (f"{found.code} ", f"bold {colour}"),
            (f"{_MARKS[found.remedy]} ", "cyan"),
            found.message,
        )
        gutter = " " * len(str(found.line))
        source, offset, width = _excerpt(found)
        self.line((f"{gutter} |", "blue"))
        self.line((f"{found.line} | ", "blue"), source)
        self.line((f"{gutter} | ", "blue"), " " * offset, ("^" * width, f"bold {colour}"))
        self.line((f"{gutter} = ", "blue"), ("help: ", "bold"), found.help)
        self.line()

    def guarded(self, found: Diagnostic) -> None:
        said = f"note: `{found.name}` is kept from the target by the script's own test"
        self.line((f"{found.place}: ", "bold"), (f"{found.code} ", "yellow"), said)

    def note(self, found: Diagnostic) -> None:
        self.line(f"  {found.place}: ", (f"{found.code} ", "yellow"), found.full_message)

    def verdict(self, result: FileResult, details: str) -> None:
        verdict = result.verdict or Verdict.FINE
        said = (verdict.value, _VERDICT_STYLES[verdict])
        self.line((f"{result.path}: ", "bold"), said, f" ({details})" if details else "")

    def versions(self, decisions: Iterable[Decision]) -> None:
        """Say what each project was taken to be written for, and on what evidence."""
        for found in list(dict.fromkeys(decisions))[:_MOST_VERSIONS]:
            span = f"{found.oldest} to {found.newest}"
            version = found.major if found.oldest == found.newest else span
            self.line(f"Taking the code as written for TensorRT {version}, {found.reason}.")

    def problem(self, result: FileResult) -> None:
        if result.is_bystander:
            self.line(f"skipped: {result.path} shows no sign of TensorRT, and {result.problem}")
        else:
            self.line(("error: ", "bold red"), f"{result.path} {result.problem}")

    def patch(self, patch: bytes) -> None:
        """Anywhere but on a terminal, the bytes are written as they are."""
        if self._coloured:
            for line in split_lines(patch.decode(errors="replace")):
                self.line((line.rstrip("\r\n"), _DIFF_STYLES.get(line[0], "")))
        else:
            self._stream.flush()
            self._stream.buffer.write(patch)

    def _printable(self, text: str) -> str:
        return self._encodable(_CONTROL.sub(lambda found: ascii(found[0])[1:-1], text))

    def _encodable(self, text: str) -> str:
        encoding = self._console.encoding
        return (
            text if text.isascii() else text.encode(encoding, "backslashreplace").decode(encoding)
        )


def _excerpt(found: Diagnostic) -> tuple[str, int, int]:
    """The source line, cut to size, with the offset and the width of its underline."""
    start, end = found.column - 1, found.end_column - 1
    before, marked, after = (
        _CONTROL.sub(" ", piece).replace("\t", "    ")
        for piece in (found.source[:start], found.source[start:end], found.source[end:])
    )
    if len(before) > _MOST_COLUMNS:
        before = f"...{before[-_MOST_COLUMNS // 2 :]}"
    shown = (marked + after)[:_MOST_COLUMNS]
    return before + shown, cell_len(before), max(1, cell_len(marked[:_MOST_COLUMNS]))
