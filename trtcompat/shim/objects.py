"""What the shim knows about TensorRT's objects, which take no attributes of their own."""

from __future__ import annotations

import weakref
from typing import Any, Generic, TypeVar

State = TypeVar("State")
Object = TypeVar("Object")


class SideTable(Generic[State]):
    """State that lives as long as its object. It must not refer to that object.

    `by_id` is for hot paths: a lookup there is several times faster than in a WeakKeyDictionary.
    """

    def __init__(self) -> None:
        self.by_id: dict[int, State] = {}

    def get(self, target: Any) -> State | None:
        return self.by_id.get(id(target))

    def set(self, target: Any, state: State) -> State:
        if id(target) not in self.by_id:
            # Not at exit, where the user's own handlers may still run an engine.
            weakref.finalize(target, self.by_id.pop, id(target), None).atexit = False
        self.by_id[id(target)] = state
        return state


_eras: SideTable[int] = SideTable()


def set_era(target: Object, era: int | None) -> Object:
    """Fix the era of a new object, and return it. None, for either, is passed over."""
    if target is not None and era is not None:
        _eras.set(target, era)
    return target


def era_of(target: Any) -> int | None:
    """The era of the code that created an object, or None if it was not covered."""
    return _eras.get(target)
