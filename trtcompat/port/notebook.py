"""A Jupyter notebook as one module: its code cells in order, with the magics blanked out."""

from __future__ import annotations

import ast
import bisect
import itertools
import json
import re
from typing import Any

from trtcompat import catalog
from trtcompat.port.documents import check_size, describe
from trtcompat.port.reading.module import mentions_tensorrt
from trtcompat.port.reading.text import UnreadableError, parse, split_lines

_SEPARATOR = "\n# trtcompat: next cell\n"
_SOURCE_KEY = re.compile(r'"source"\s*:\s*')
_PYTHON_CELL_MAGICS = (
    "time",
    "timeit",
    "capture",
    "prun",
    "writefile",
    "file",
    "python",
    "python3",
)
_TIMING_MAGIC = re.compile(r"%(time|timeit|prun)\s+(-[nrp]\s*\d+\s+|-[a-z]\s+)*")
_MAGIC = re.compile(r"[%!?]|.*\?\s*$|(cat|cd|conda|cp|ls|mkdir|mv|pip|pwd|rm|run)\b(?!\s*[=(.\[,])")
_ASSIGNED_MAGIC = re.compile(r"[\w\s,.]+=\s*(?=[%!])")


class Notebook:
    def __init__(self, data: bytes) -> None:
        try:
            self._json = data.decode()
            notebook = json.loads(self._json.lstrip("\ufeff"))
            self._cells: list[dict[str, Any]] = notebook["cells"]
            self._sources = {
                number: "".join(cell["source"])
                for number, cell in enumerate(self._cells, 1)
                if cell["cell_type"] == "code" and _is_python(notebook)
            }
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
            why = f"it has no {error}" if isinstance(error, KeyError) else error
            raise UnreadableError(f"is not a notebook of format 4 in UTF-8: {why}") from None
        self.code = _SEPARATOR.join(self._sources.values())
        check_size(len(self.code))
        self.python = _SEPARATOR.join(itertools.starmap(_as_python, self._sources.items()))
        heights = (len(split_lines(source + _SEPARATOR)) for source in self._sources.values())
        self._lines_above = [0, *itertools.accumulate(heights)]

    def parse(self) -> ast.Module:
        try:
            return parse(self.python)
        except SyntaxError as error:
            raise UnreadableError(f"has cells that do not parse together: {error.msg}") from None

    def encode(self, code: str) -> bytes:
        """Splice the changed sources into the JSON, so that the rest keeps its exact form."""
        # An edit at the end of a cell may take the separator's line break, or come after it.
        new = dict(zip(self._sources, re.split(r"(?:\r?\n)?# trtcompat: next cell\n", code)))
        pieces, cursor = [], 0
        keys = _SOURCE_KEY.finditer(self._json)
        for number, cell in enumerate(self._cells, 1):
            start, end = self._find_source(cell.get("source"), keys)
            if new.get(number) != self._sources.get(number):
                pieces += [self._json[cursor:start], _dump_like(self._json[start:end], new[number])]
                cursor = end
        return "".join([*pieces, self._json[cursor:]]).encode()

    def locate(self, line: int) -> tuple[int | None, int]:
        index = min(bisect.bisect_left(self._lines_above, line), len(self._sources)) - 1
        return list(self._sources)[index], line - self._lines_above[index]

    def sections(self) -> list[tuple[str, str]]:
        return [(f":cell {number}", f"{source}\n") for number, source in self._sources.items()]

    def _find_source(self, source: object, keys: Any) -> tuple[int, int]:
        for key in keys:
            value, end = json.JSONDecoder().raw_decode(self._json, key.end())
            if value == source:
                return key.end(), end
        raise UnreadableError("has a cell without a source")


def _is_python(notebook: dict[str, Any]) -> bool:
    language = notebook.get("metadata", {}).get("kernelspec", {}).get("language", "python")
    return str(language).lower().startswith("python")


def _dump_like(old: str, source: str) -> str:
    """A cell's source as JSON, laid out like the text that it replaces."""
    escaped = "\\u" in old and old.isascii()
    layout = re.fullmatch(r'\[(\s*)".*"(\s*)\]', old, re.DOTALL)
    if layout is None:
        return json.dumps(source, ensure_ascii=escaped)
    before, after = layout.groups()
    lines = (json.dumps(line, ensure_ascii=escaped) for line in split_lines(source))
    return f"[{before}{(',' + (before or ' ')).join(lines)}{after}]"


def _as_python(number: int, source: str) -> str:
    """Blank out one magic after another, for as long as that is what stops the parser."""
    lines = split_lines(source)
    cell_magic = re.match(r"\s*%%(\w+)", source)
    if cell_magic and cell_magic[1] not in _PYTHON_CELL_MAGICS:
        return _blank(source)
    while True:
        try:
            parse("".join(lines))
        except SyntaxError as error:
            if _mask_magic(lines, (error.lineno or 1) - 1):
                continue
            if mentions_tensorrt(source) or any(map(catalog.named, re.findall(r"\.(\w+)", source))):
                raise UnreadableError(
                    f"does not parse in cell {number}: {describe(error)}"
                ) from None
            return _blank(source)
        return "".join(lines)


def _mask_magic(lines: list[str], near: int) -> bool:
    """Mask the magic on a line, or else the first in the cell, whose quotes may mislead Python."""
    for index in (min(near, len(lines) - 1), *range(len(lines))):
        line = lines[index].rstrip("\r\n")
        code = line.lstrip()
        masked = None if code.startswith("#") else _masked(code)
        if masked is None:
            continue
        continued = code.endswith("\\") and not masked.endswith("\\")
        lines[index] = lines[index].replace(code, masked, 1)
        while continued and index + 1 < len(lines):
            index += 1
            continued = lines[index].rstrip("\r\n").endswith("\\")
            lines[index] = _blank(lines[index])
        return True
    return False


def _masked(code: str) -> str | None:
    """Python of the same length that stands in for a line of IPython."""
    timing, assigned = _TIMING_MAGIC.match(code), _ASSIGNED_MAGIC.match(code)
    if timing:
        return "0;".ljust(timing.end()) + code[timing.end() :]
    if assigned:
        return f"{assigned.group()}_".ljust(len(code))
    return "0".ljust(len(code)) if _MAGIC.match(code) else None


def _blank(text: str) -> str:
    return re.sub(r"[^\r\n]", " ", text)
