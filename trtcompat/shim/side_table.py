"""Records on TensorRT's objects, which take no attributes of their own."""

from __future__ import annotations

import weakref
from typing import Any, Callable, Generic, TypeVar

Record = TypeVar("Record")


class SideTable(Generic[Record]):
    """A record that lives as long as its object. It must not refer to that object.

    `by_id` is for hot paths: a lookup there is several times faster than in a WeakKeyDictionary.
    """

    def __init__(self, missing: Callable[[Any], Record]) -> None:
        self._missing = missing
        self.by_id: dict[int, Record] = {}

    def get(self, target: object) -> Record | None:
        return self.by_id.get(id(target))

    def of(self, target: object) -> Record:
        """The record, which `missing` makes on the first call."""
        return self.by_id.get(id(target)) or self.set(target, self._missing(target))

    def stored(self, name: str) -> property:
        """A property that only keeps its value, in the record's field of that name."""
        return property(
            lambda target: getattr(self.of(target), name),
            lambda target, value: setattr(self.of(target), name, value),
        )

    def set(self, target: object, state: Record) -> Record:
        if id(target) not in self.by_id:
            # Not at exit, where the user's own handlers may still run an engine.
            weakref.finalize(target, self.by_id.pop, id(target), None).atexit = False
        self.by_id[id(target)] = state
        return state
