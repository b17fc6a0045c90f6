"""Changes to classes, modules and dictionaries that can be undone."""

from __future__ import annotations

import contextlib
from typing import Any, Callable, MutableMapping


class Patcher:
    def __init__(self) -> None:
        self._undo = contextlib.ExitStack()

    def set(self, target: object, name: str, value: object) -> None:
        """Add or replace an attribute of a class or a module."""
        # `vars`, not `getattr`: an inherited attribute must not be copied down by the undo.
        before = vars(target).copy()
        setattr(target, name, value)
        if name in before:
            self.on_undo(setattr, target, name, before[name])
        else:
            self.on_undo(delattr, target, name)

    def set_item(self, mapping: MutableMapping[Any, Any], key: object, value: object) -> None:
        if key in mapping:
            self.on_undo(mapping.__setitem__, key, mapping[key])
        else:
            self.on_undo(mapping.pop, key, None)
        mapping[key] = value

    def on_undo(self, action: Callable[..., object], *args: object) -> None:
        self._undo.callback(action, *args)

    def undo(self) -> None:
        """Undo every change, the latest first."""
        self._undo.close()
