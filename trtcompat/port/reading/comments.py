"""The comments that mean something to `check`: those that turn findings off, and markers."""

from __future__ import annotations

import re
from typing import Iterator, NamedTuple

from trtcompat.port.reading.text import Span, Text

MARKER = "# TODO(trtcompat)"
#: What the further lines of a marker start with.
CONTINUED = "#   "

_MARKER = re.compile(rf"{re.escape(MARKER)} (TRT\d+): (.*(?:\n[ \t]*{CONTINUED}.*)*)")
_SUPPRESSION = re.compile(
    r"#\s*(?:trtcompat:\s*ignore(?:\[(?P<some>[^\]]*)\]|(?![\w\[-]))|noqa:(?P<noqa>[\w\s,]+))"
)


class Marker(NamedTuple):
    """A finding that `port` wrote into the code, since the ported code no longer shows it."""

    span: Span
    code: str
    message: str
    help: str


def markers(text: Text) -> Iterator[Marker]:
    """One that starts a line inside a string counts too, which spares tokenizing the file."""
    for found in _MARKER.finditer(text.code):
        if not text.code[text.line_start(found.start()) : found.start()].strip():
            span = Span(found.start(), found.start() + len(MARKER))
            message, _, help = " ".join(found[2].replace(CONTINUED, "").split()).partition(". ")
            yield Marker(span, found[1], message.rstrip("."), help)


def suppressions(text: Text) -> dict[int, set[str]]:
    """By line, the codes and rule names that a comment turns off. `*` stands for all."""
    found: dict[int, set[str]] = {}
    if "trtcompat:" in text.code or re.search(r"noqa:.*TRT", text.code):
        for offset, comment in text.comments:
            for match in _SUPPRESSION.finditer(comment):
                labels = re.findall(r"[\w*-]+", match["some"] or match["noqa"] or "*")
                found.setdefault(text.line_number(offset), set()).update(labels)
    return found
