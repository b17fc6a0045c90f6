"""Following what a module made of a limit that it met, and survived, while it was imported.

After `try: lib = CDLL("libcudart.so")` and `except OSError: lib = None`, code that reads `lib`
does not do what it would on a GPU. The rest of the module does.
"""

from __future__ import annotations

import ast
import contextlib
import linecache
import re
import sys
import threading
import traceback
from types import FrameType
from typing import Any, Callable, Iterator, NamedTuple

_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)


class Probe(NamedTuple):
    reason: str
    namespace: dict[str, Any]
    names: frozenset[str]
    """Of the module's globals, those that would have other values on a GPU."""
    lines: frozenset[int]
    """Of the statement that met the limit, and of those that use what it bound."""
    inner: str | None
    """The module that it was importing, which met the limit in its turn."""

    @classmethod
    def under_way(cls, reason: str) -> Iterator[Probe]:
        """One for each module that is being imported."""
        inner = None
        for frame, line in traceback.walk_stack(sys._getframe(1)):
            if _is_an_import(frame):
                with contextlib.suppress(SyntaxError):  # its file holds something else
                    tree = ast.parse("".join(linecache.getlines(frame.f_code.co_filename)))
                    yield cls(reason, frame.f_globals, *_dependent(tree, line), inner)
                inner = frame.f_globals.get("__name__")

    @property
    def was_reached(self) -> bool:
        """Not if the inner module survived, and so kept the limit to itself."""
        return self.inner not in sys.modules

    @property
    def was_survived(self) -> bool:
        return self.was_reached and self.namespace.get("__name__") in sys.modules

    def led_to(self, failure: BaseException) -> bool:
        """For the failure of an import."""
        frames = traceback.walk_tb((failure.__cause__ or failure).__traceback__)
        return self.was_reached and any(self._is_read_at(*place) for place in frames)

    def _is_read_at(self, frame: FrameType, line: int) -> bool:
        if not _is_an_import(frame):
            return self.is_read_in(frame)
        if frame.f_globals is self.namespace:
            return line in self.lines
        words = re.findall(r"\w+", linecache.getline(frame.f_code.co_filename, line))
        return self.is_read_in(frame) and not self.names.isdisjoint(words)

    def is_read_in(self, frame: FrameType) -> bool:
        """By its own module, through that module, or after `from module import name`."""
        used, there = frame.f_code.co_names, frame.f_globals
        names = self.names.intersection(used)
        if not names:
            return False
        modules = [there.get(name) for name in used if isinstance(there.get(name), type(sys))]
        return (
            there is self.namespace
            or any(vars(module) is self.namespace for module in modules)
            or any(name in there and there[name] is self.namespace.get(name) for name in names)
            or self.namespace.get("__name__") in used
        )


@contextlib.contextmanager
def noticing_reads(probes: list[Probe], notice: Callable[[str], object]) -> Iterator[None]:
    """Slows every call, so only where there is a probe. An import merely passes results on."""
    unread = [probe for probe in probes if probe.names and probe.was_survived]

    def on_event(frame: FrameType, event: str, argument: object) -> None:
        if event == "call" and not _is_an_import(frame):
            for probe in [probe for probe in unread if probe.is_read_in(frame)]:
                unread[:] = [other for other in unread if other is not probe]
                notice(probe.reason)

    if not unread or sys.getprofile():
        yield
        return
    sys.setprofile(on_event)
    threading.setprofile(on_event)
    try:
        yield
    finally:
        unread.clear()  # for threads that live on
        sys.setprofile(None)
        threading.setprofile(None)


def _is_an_import(frame: FrameType) -> bool:
    return frame.f_code.co_name == "<module>" and frame.f_globals.get("__name__") != "__main__"


def _dependent(module: ast.Module, line: int) -> tuple[frozenset[str], frozenset[int]]:
    """What the statement at that line has yet to bind, and what later ones make of that."""
    names: set[str] = set()
    lines: set[int] = set()
    for statement in module.body:
        read = {node.id for node in ast.walk(statement) if isinstance(node, ast.Name)}
        own_lines = range(statement.lineno, (statement.end_lineno or 0) + 1)
        if line in own_lines or (read & names and not isinstance(statement, _DEFINITIONS)):
            names.update(_bound(statement, line))
            lines.update(own_lines)
    return frozenset(names), frozenset(lines)


def _bound(node: ast.AST, line: int) -> Iterator[str]:
    if isinstance(node, ast.stmt) and (node.end_lineno or 0) < line:
        return
    if isinstance(node, _DEFINITIONS):
        yield node.name
        return
    if isinstance(node, ast.alias):
        yield node.asname or node.name.partition(".")[0]
    elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
        yield node.id
    for child in ast.iter_child_nodes(node):
        yield from _bound(child, line)
