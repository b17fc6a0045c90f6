"""TensorRT as it was before anyone patched it, so that the core never sees the shim."""

from __future__ import annotations

from types import ModuleType
from typing import Any


class Snapshot:
    """The attributes of a module and of its classes, at one moment."""

    def __init__(self, module: ModuleType) -> None:
        self._module = module
        self._names = dict(vars(module))
        self._classes: dict[type, dict[str, Any]] = {}
        self._record_classes_in(self._names)

    def _record_classes_in(self, namespace: dict[str, Any]) -> None:
        for value in namespace.values():
            if isinstance(value, type) and value not in self._classes:
                self._classes[value] = dict(vars(value))
                self._record_classes_in(self._classes[value])

    def has(self, dotted_name: str) -> bool:
        """Whether a name such as "Builder.build_engine" existed. Runs no property."""
        first, *members = dotted_name.split(".")
        try:
            found = self._names[first]
            for member in members:
                found = self._class_attribute(found, member)
        except (KeyError, AttributeError):
            return False
        return True

    def get(self, target: Any, name: str) -> Any:
        """A member that a later release has only renamed is found under its old name too."""
        if target is self._module:
            if name not in self._names:
                raise AttributeError(f"module {target.__name__!r} has no attribute {name!r}")
            return self._names[name]
        instance, cls = (None, target) if isinstance(target, type) else (target, type(target))
        try:
            attribute = self._class_attribute(cls, name)
        except AttributeError:
            from trtcompat import catalog  # slow to import, and seldom needed

            change = catalog.find(cls.__name__, name)
            if (
                change is None
                or change.renamed_to is None
                or change.fidelity is not catalog.Fidelity.EXACT
            ):
                raise
            return self.get(target, change.renamed_to)
        bind = getattr(type(attribute), "__get__", None)
        return attribute if bind is None else bind(attribute, instance, cls)

    def definition(self, owner: Any, name: str) -> Any:
        """What a class or the module held under a name, unbound."""
        return self._names[name] if owner is self._module else self._class_attribute(owner, name)

    def set(self, instance: Any, name: str, value: Any) -> None:
        self._class_attribute(type(instance), name).__set__(instance, value)

    def replace(self, cls: type, name: str, value: Any) -> None:
        """In the class and in the snapshot alike."""
        setattr(cls, name, value)
        self._classes[cls][name] = value

    def _class_attribute(self, cls: type, name: str) -> Any:
        for base in cls.__mro__:
            namespace = self._classes[base] if base in self._classes else vars(base)
            if name in namespace:
                return namespace[name]
        raise AttributeError(f"{cls.__name__!r} has no attribute {name!r}")


class UnpatchedView:
    """Reads and writes attributes of one object through a snapshot."""

    __slots__ = ("_snapshot", "_target")

    def __init__(self, snapshot: Snapshot, target: Any) -> None:
        object.__setattr__(self, "_snapshot", snapshot)
        object.__setattr__(self, "_target", target)

    def __getattr__(self, name: str) -> Any:
        return self._snapshot.get(self._target, name)

    def __setattr__(self, name: str, value: Any) -> None:
        self._snapshot.set(self._target, name, value)
