"""Diagnostics for machines: JSON, GitHub annotations and SARIF. Each is written as a stream."""

from __future__ import annotations

import json
import os
import urllib.parse
from pathlib import Path
from typing import Any, Callable, Iterable, Iterator

import trtcompat
from trtcompat.port import rules
from trtcompat.port.findings import Remedy
from trtcompat.port.results import Diagnostic

_LEVELS = {Remedy.REVIEW: "warning", Remedy.HANDLED: "note"}


def as_json(diagnostics: Iterable[Diagnostic]) -> Iterator[str]:
    yield from _array(
        {
            "path": found.path,
            "line": found.line,
            "column": found.column,
            "code": found.code,
            "name": found.name,
            "message": found.full_message,
            "fixable": found.fixable,
            "rule": found.rule,
            "remedy": found.remedy.value,
            "cell": found.cell,
        }
        for found in diagnostics
    )
    yield "\n"


def as_github(diagnostics: Iterable[Diagnostic]) -> Iterator[str]:
    for found in diagnostics:
        properties: dict[str, object] = {"title": f"trtcompat ({found.code})", "file": found.path}
        if found.cell is None:
            properties.update(line=found.line, col=found.column, endColumn=found.end_column)
        listed = ",".join(f"{key}={_escape(str(value), ':,')}" for key, value in properties.items())
        level = _LEVELS.get(found.remedy, "error").replace("note", "notice")
        message = _escape(f"{found.place}: {found.code} {found.full_message}")
        yield f"::{level} {listed}::{message}\n"


def as_sarif(diagnostics: Iterable[Diagnostic]) -> Iterator[str]:
    described = [
        {"id": rule.code, "name": rule.name, "shortDescription": {"text": rule.summary}}
        for rule in rules.all_rules()
    ]
    tool = {"driver": {"name": "trtcompat", "version": trtcompat.__version__, "rules": described}}
    log = {
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{"tool": tool, "columnKind": "unicodeCodePoints", "results": None}],
    }
    before, _, after = json.dumps(log).rpartition("null")
    yield before
    yield from _array(map(_sarif_result, diagnostics))
    yield f"{after}\n"


FORMATS: dict[str, Callable[[Iterable[Diagnostic]], Iterator[str]]] = {
    "json": as_json,
    "github": as_github,
    "sarif": as_sarif,
}


def _array(items: Iterable[dict[str, Any]]) -> Iterator[str]:
    opening = "["
    for item in items:
        yield f"{opening}\n  {json.dumps(item)}"
        opening = ","
    yield "[]" if opening == "[" else "\n]"


def _sarif_result(found: Diagnostic) -> dict[str, Any]:
    path = Path(found.path)
    uri = path.as_uri() if path.is_absolute() else urllib.parse.quote(os.fsencode(path.as_posix()))
    region = {"startLine": found.line, "startColumn": found.column, "endColumn": found.end_column}
    # A line of a cell is no line of the notebook's file.
    in_cell = f"Cell {found.cell}, line {found.line}: " if found.cell else ""
    location = {"artifactLocation": {"uri": uri}, "region": {"startLine": 1} if in_cell else region}
    return {
        "ruleId": found.code,
        "level": _LEVELS.get(found.remedy, "error"),
        "message": {"text": in_cell + found.full_message},
        "locations": [{"physicalLocation": location}],
    }


def _escape(text: str, also: str = "") -> str:
    for character in f"%\r\n{also}":
        text = text.replace(character, f"%{ord(character):02X}")
    return text
