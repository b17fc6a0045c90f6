"""A file as Python code, and the way back from rewritten code to the file's bytes."""

from __future__ import annotations

import ast
import io
import tokenize
from typing import Protocol

from trtcompat.port.reading.text import UnreadableError, parse

MAX_CODE_BYTES = 1 << 20


class Document(Protocol):
    #: The user's text.
    code: str
    #: The same with whatever is not Python blanked out, so that the offsets agree.
    python: str

    def parse(self) -> ast.Module:
        """Raises UnreadableError."""

    def encode(self, code: str) -> bytes:
        """The file with other code in it."""

    def locate(self, line: int) -> tuple[int | None, int]:
        """The notebook cell, if any, and the line as the user counts it."""

    def sections(self) -> list[tuple[str, str]]:
        """The labels and texts of the parts in which lines are counted."""


def check_size(code_bytes: int) -> None:
    if code_bytes > MAX_CODE_BYTES:
        raise UnreadableError(f"holds more than the limit of {MAX_CODE_BYTES >> 20} MiB of code")


class Script:
    def __init__(self, data: bytes) -> None:
        check_size(len(data))
        if b"\0" in data:
            raise UnreadableError("holds NUL bytes, so Python cannot run it (is it UTF-16?)")
        try:
            self._encoding, _ = tokenize.detect_encoding(io.BytesIO(data).readline)
            self.code = self.python = data.decode(self._encoding)
        except (SyntaxError, UnicodeError, LookupError):
            raise UnreadableError(
                "is not in UTF-8 or in an encoding that it declares, so Python cannot run it"
            ) from None
        self._round_trips = self.code.encode(self._encoding) == data

    def parse(self) -> ast.Module:
        try:
            return parse(self.python)
        except SyntaxError as error:
            raise UnreadableError(f"does not parse: {describe(error)}") from None

    def encode(self, code: str) -> bytes:
        if not self._round_trips:
            raise UnreadableError(f"cannot be saved in {self._encoding} without other changes")
        return code.encode(self._encoding)

    def locate(self, line: int) -> tuple[int | None, int]:
        return None, line

    def sections(self) -> list[tuple[str, str]]:
        return [("", self.code)]


def describe(error: SyntaxError) -> str:
    where = f" on line {error.lineno}" if error.lineno else ""
    is_python_2 = "Missing parentheses in call to" in error.msg
    return f"{error.msg.partition('. ')[0]}{where}" + " (it looks like Python 2)" * is_python_2
