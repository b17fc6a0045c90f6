"""Text edits that may quote the original, and so nest inside one another."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from typing import Iterable, NamedTuple

from trtcompat.port.reading.text import Span

# Python source cannot hold a NUL, so no user's text is ever mistaken for a quotation.
_QUOTATION = re.compile("\0(\\d+):(\\d+)\0")


class Edit(NamedTuple):
    span: Span
    text: str


def quote(span: Span) -> str:
    """Stand for a piece of the original in an edit's text, with its own edits applied."""
    return f"\0{span.start}:{span.end}\0"


def quotations(text: str) -> list[Span]:
    return [Span(int(start), int(end)) for start, end in _QUOTATION.findall(text)]


@dataclass
class _Nest:
    edit: Edit
    inner: list[_Nest] = field(default_factory=list)


def apply(code: str, edits: Iterable[Edit]) -> str:
    """Apply the edits. One that lies in text which a larger edit drops is dropped with it."""
    whole = Span(0, len(code))
    stack = [_Nest(Edit(whole, quote(whole)))]
    for edit in sorted(dict.fromkeys(edits), key=_outermost_first):
        while len(stack) > 1 and edit.span.start >= stack[-1].edit.span.end:
            stack.pop()
        assert edit.span.end <= stack[-1].edit.span.end, "edits overlap"
        nest = _Nest(edit)
        stack[-1].inner.append(nest)
        stack.append(nest)
    return _render(code, stack[0])


def _outermost_first(edit: Edit) -> tuple[int, bool, int, bool]:
    start, end = edit.span
    return start, end > start, -end, edit.span not in quotations(edit.text)


def _render(code: str, nest: _Nest) -> str:
    def expand(quotation: re.Match[str]) -> str:
        cursor, end = map(int, quotation.groups())
        pieces = []
        for inner in nest.inner:
            if cursor <= inner.edit.span.start and inner.edit.span.end <= end:
                pieces += [code[cursor : inner.edit.span.start], _render(code, inner)]
                cursor = inner.edit.span.end
        return "".join([*pieces, code[cursor:end]])

    return _QUOTATION.sub(expand, nest.edit.text)
