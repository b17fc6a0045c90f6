"""Recording which old names a run used, and where, for `trtcompat run --report`.

Names are wrapped as they are restored, and only while recording, so an ordinary run pays nothing.
"""

from __future__ import annotations

import functools
import json
import os
import sys
import tempfile
from types import CodeType, ModuleType
from typing import Any, Callable, NamedTuple

from trtcompat import catalog
from trtcompat.shim import messages, scope


class Hit(NamedTuple):
    file: str
    line: int
    owner: str
    name: str


_journal: str | None = None
_recorded: set[Hit] = set()


def start(journal: str) -> None:
    """Append hits to a file, which child processes share. Call it before `install`."""
    global _journal
    _journal = journal


def open_journal() -> str:
    """Make the file for `start`, and have its hits listed as this process ends."""
    import multiprocessing.util

    descriptor, journal = tempfile.mkstemp(prefix="trtcompat-report-")
    os.close(descriptor)

    def finish() -> None:
        messages.say(summarize(journal))
        os.remove(journal)

    # Unlike `atexit`, this runs in no forked child, and after the children have been waited for.
    multiprocessing.util.Finalize(None, finish, exitpriority=-1)
    return journal


def is_recording() -> bool:
    return _journal is not None


def hit(owner: str, name: str) -> None:
    """Record that the calling code relied on the old form of a name in the catalog."""
    if _journal is None:
        return
    frame = scope.calling_frame()
    found = Hit(frame.f_code.co_filename, frame.f_lineno, owner, name)
    if found not in _recorded:
        _recorded.add(found)
        with open(_journal, "a", encoding="utf-8") as journal:
            journal.write(json.dumps(found) + "\n")


def _hit_if_by_user(owner: str, name: str) -> None:
    """One old call may be made of others, which the user did not write."""
    frame = sys._getframe(2)  # above this function and the descriptor
    if _is_spelt_out(name, frame.f_code) and not scope.is_our_own(frame):
        hit(owner, name)


def _is_spelt_out(name: str, code: CodeType) -> bool:
    """`import *` reads every name, and `list(engine)` the length, without relying on them."""
    if name == "__len__":
        return "len" in code.co_names
    return name.startswith("__") or name in code.co_names or name in code.co_consts


class Watched:
    """A class attribute that records each use, and otherwise acts as the one that it holds."""

    def __init__(self, owner: str, name: str, attribute: Any) -> None:
        self._record: Callable[[], None] = functools.partial(_hit_if_by_user, owner, name)
        self._attribute = attribute

    def __get__(self, instance: object, cls: type | None = None) -> object:
        self._record()
        bind = getattr(type(self._attribute), "__get__", None)
        return self._attribute if bind is None else bind(self._attribute, instance, cls)

    def __set__(self, instance: object, value: object) -> None:
        self._record()
        if not hasattr(type(self._attribute), "__set__"):
            raise AttributeError("can't set attribute")
        self._attribute.__set__(instance, value)


def watched_module_name(name: str) -> property:
    """The same for a name in the `tensorrt` module, which scripts may also assign."""

    def get(module: ModuleType) -> object:
        _hit_if_by_user(catalog.MODULE, name)
        return vars(module)[name]

    return property(get, lambda module, value: vars(module).update({name: value}))


def summarize(journal: str) -> str:
    """Every hit in the file, by file and line, with what to write instead."""
    with open(journal, encoding="utf-8") as lines:
        hits = sorted({Hit(*json.loads(line)) for line in lines})
    changes = ((found, catalog.find(found.owner, found.name)) for found in hits)
    rows = [f"{found.file}:{found.line}: {change.message}" for found, change in changes if change]
    if not rows:
        return "this run needed no old TensorRT name."
    return "\n".join([f"old TensorRT names that this run used ({len(rows)}):", *rows])
