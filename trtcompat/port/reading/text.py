"""A module's text, and where its nodes lie in it."""

from __future__ import annotations

import ast
import bisect
import io
import re
import sys
import tokenize
import warnings
from functools import cached_property
from typing import Any, Iterator, NamedTuple

from trtcompat.errors import TrtCompatError

# Not str.splitlines, which also breaks at form feeds and Unicode separators.
_LINE_END = re.compile(r"\r\n|\r|\n")
_FIELD_START = re.compile(r"\{\s*")


class UnreadableError(TrtCompatError):
    """A file cannot be analysed. The message says why, without naming the file."""


class Span(NamedTuple):
    start: int
    end: int


def parse(code: str) -> ast.Module:
    """Parse without the warnings that the user's code may earn. Raises SyntaxError."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            return ast.parse(code)
        except ValueError as error:
            raise SyntaxError(str(error)) from None
        except (RecursionError, MemoryError):
            raise UnreadableError("is nested too deeply for Python's parser") from None


def split_lines(text: str) -> list[str]:
    """Split where Python does, keeping the line ends."""
    return io.StringIO(text, newline="").readlines()


class Text:
    def __init__(self, code: str) -> None:
        self.code = code
        self._starts = [0, *(match.end() for match in _LINE_END.finditer(code))]
        self._in_f_strings: dict[ast.AST, Span | None] = {}

    @cached_property
    def newline(self) -> str:
        first = _LINE_END.search(self.code)
        return first.group() if first else "\n"

    @cached_property
    def comments(self) -> list[tuple[int, str]]:
        """The offset and text of each comment."""
        lines = io.StringIO(self.code, newline=None)
        return [
            (self._starts[token.start[0] - 1] + token.start[1], token.string)
            for token in tokenize.generate_tokens(lines.readline)
            if token.type == tokenize.COMMENT
        ]

    def span(self, node: Any) -> Span:
        return self._in_f_strings.get(node) or Span(
            self._offset(node.lineno, node.col_offset),
            self._offset(node.end_lineno, node.end_col_offset),
        )

    def is_located(self, node: ast.AST) -> bool:
        """Whether `span` can be trusted, which it cannot in a few f-strings before 3.12."""
        return self._in_f_strings.get(node, True) is not None

    def of(self, node: ast.AST) -> str:
        start, end = self.span(node)
        return self.code[start:end]

    def line_number(self, offset: int) -> int:
        return bisect.bisect_right(self._starts, offset)

    def line_start(self, offset: int) -> int:
        return self._starts[self.line_number(offset) - 1]

    def first_line_start(self, statement: ast.stmt) -> int:
        """Where the first line of a statement begins, counting its decorators."""
        first = [*getattr(statement, "decorator_list", ()), statement][0]
        return self.line_start(self.span(first).start)

    def line_end(self, offset: int) -> Span:
        """The line break at or after the offset, which is empty at the end of the text."""
        match = _LINE_END.search(self.code, offset)
        return Span(*match.span()) if match else Span(len(self.code), len(self.code))

    def indentation(self, statement: ast.AST) -> str | None:
        """The blanks before a statement, or None if other code precedes it on its line."""
        start = self.span(statement).start
        line_start = self.line_start(start)
        before = self.code[line_start:start]
        continued = self.code.endswith("\\" + self.newline, 0, line_start)
        return None if before.strip() or continued else before

    def rest_of_line(self, node: ast.AST) -> str:
        end = self.span(node).end
        return self.code[end : self.line_end(end).start]

    def locate_fields(self, f_string: ast.JoinedStr) -> None:
        """Find an f-string's expressions, whose positions Python before 3.12 gets wrong."""
        if sys.version_info >= (3, 12):
            return
        cursor, limit = self.span(f_string)
        for field in _fields(f_string):
            nodes = list(_expressions(field))
            self._in_f_strings.update(dict.fromkeys(nodes))
            for brace in _FIELD_START.finditer(self.code, cursor, limit):
                if self._locate(nodes, brace.end(), limit):
                    cursor = self.span(field).end
                    break

    def _locate(self, nodes: list[ast.expr], start: int, limit: int) -> bool:
        """Record the positions of a one-line expression, if it is what begins at `start`."""
        line = self.code[start : min(limit, self.line_end(start).start)]
        for closer in re.finditer(r"[}!:=]", line):
            candidate = Text(line[: closer.start()])
            try:
                twin = ast.parse(candidate.code, mode="eval").body
            except SyntaxError:
                continue
            twins = list(_expressions(twin))
            if list(map(_label, twins)) == list(map(_label, nodes)):
                for node, twin in zip(nodes, twins):
                    begin, end = candidate.span(twin)
                    self._in_f_strings[node] = Span(start + begin, start + end)
                return True
        return False

    def _offset(self, line: int, utf8_column: int) -> int:
        start = self._starts[min(line, len(self._starts)) - 1]
        head = self.code[start : start + utf8_column]
        if head.isascii():
            return start + len(head)
        return start + len(head.encode()[:utf8_column].decode(errors="ignore"))


def _fields(f_string: ast.JoinedStr) -> list[ast.expr]:
    found = []
    for part in f_string.values:
        if isinstance(part, ast.FormattedValue):
            found.append(part.value)
            if isinstance(part.format_spec, ast.JoinedStr):
                found += _fields(part.format_spec)
    return found


def _expressions(node: ast.AST) -> Iterator[ast.expr]:
    if isinstance(node, ast.expr):
        yield node
    for child in ast.iter_child_nodes(node):
        yield from _expressions(child)


def _label(node: ast.expr) -> tuple[object, ...]:
    leaves = (value for _, value in ast.iter_fields(node) if isinstance(value, (str, int)))
    return (type(node), *leaves)
