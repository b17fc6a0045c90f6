"""The handle through which each part of the shim changes one TensorRT module."""

from __future__ import annotations

import sys
from types import ModuleType
from typing import Any, Callable

from trtcompat import catalog
from trtcompat.backends.library import Library
from trtcompat.shim import report
from trtcompat.shim.eras import WrittenFor
from trtcompat.shim.patching import Patcher


class Shim:
    """One patched TensorRT. Owners are named as in the catalog, `catalog.MODULE` included."""

    def __init__(self, library: Library) -> None:
        self.library = library
        #: The module, with the patches. `library.trt` and `library.own` do not have them.
        self.trt: Any = library.module
        self.patcher = Patcher()
        #: What each `install` so far was told.
        self.written_for: set[WrittenFor] = set()
        self._steps_done: set[Callable[[Shim], None]] = set()
        self._restored: set[tuple[str, str]] = set()
        self._module_class: type | None = None

    @property
    def eras(self) -> set[int]:
        return {version.era for version in self.written_for}

    @property
    def oldest(self) -> int:
        return min(self.eras)

    @property
    def newest(self) -> int:
        return max(self.eras)

    def once(self, step: Callable[[Shim], None]) -> None:
        """Run `step(self)`, unless an earlier `install` did."""
        if step not in self._steps_done:
            self._steps_done.add(step)
            step(self)

    def wants(self, owner: str, name: str) -> bool:
        """Whether some covered code is old enough to know the old form of a name."""
        change = catalog.find(owner, name)
        if change is None:
            raise LookupError(f"The catalog has no entry for {owner}.{name}.")
        return self.oldest < change.gone_in

    def has(self, owner: str, name: str) -> bool:
        """Whether TensorRT itself has a name."""
        return self.library.has(name if owner == catalog.MODULE else f"{owner}.{name}")

    def lacks(self, owner: str, name: str) -> bool:
        """Whether the owner is there, and neither TensorRT nor the shim gave it this name."""
        has_owner = owner == catalog.MODULE or self.library.has(owner)
        return has_owner and (owner, name) not in self._restored and not self.has(owner, name)

    def watch(self, owner: str, name: str) -> None:
        """Let `--report` see the uses of a name that this TensorRT still has."""
        if (owner, name) in self._restored or not self.has(owner, name):
            return
        namespace = vars(self.trt if owner == catalog.MODULE else getattr(self.library.trt, owner))
        if name in namespace:
            self.override(owner, name, namespace[name], report_uses=True)

    def restore(self, owner: str, name: str, value: Any) -> None:
        """Bring back a removed name, if it is wanted and missing. `--report` sees its uses."""
        if self.wants(owner, name) and self.lacks(owner, name):
            self.override(owner, name, value, report_uses=True)

    def restore_all(self, owner: str, *functions: Callable[..., Any]) -> None:
        """Restore each function under its own name."""
        for function in functions:
            self.restore(owner, function.__name__, function)

    def override_all(
        self, owner: str, *functions: Callable[..., Any], report_uses: bool = False
    ) -> None:
        for function in functions:
            self.override(owner, function.__name__, function, report_uses=report_uses)

    def override(self, owner: str, name: str, value: Any, *, report_uses: bool = False) -> None:
        """Set a name, whether or not TensorRT has it."""
        self._restored.add((owner, name))
        watched = (
            report.Watched(owner, name, value) if report_uses and report.is_recording() else None
        )
        if owner != catalog.MODULE:
            self.patcher.set(getattr(self.library.trt, owner), name, watched or value)
            return
        self.patcher.set_item(vars(self.trt), name, value)
        if watched is not None:
            self.add_module_descriptor(name, report.watched_module_name(name))

    def restore_member(self, enum: str, name: str, number: int | None = None) -> None:
        """Bring back an enum member, if it is wanted and missing. Its default number is free."""
        if self.wants(enum, name) and self.lacks(enum, name):
            numbers = map(int, getattr(self.library.trt, enum).__members__.values())
            self.add_member(enum, name, max(numbers) + 1 if number is None else number)

    def add_member(self, enum: str, name: str, number: int) -> None:
        cls = getattr(self.library.trt, enum)
        member = cls(number)
        self.override(enum, name, member, report_uses=True)
        # pybind11 reads `__members__`, `name` and `str` from this table.
        self.patcher.set_item(getattr(cls, "__entries"), name, (member, None))

    def add_module_descriptor(self, name: str, descriptor: Any) -> None:
        """Give the module an attribute that is computed on each use, such as a property."""
        if self._module_class is None:
            original: Any = type(self.trt)
            # Any `__getattr__` stops Python 3.14 from reading a module's dictionary directly, past
            # the descriptors, once a line has run a few times. This one only raises again.
            hook = {"__getattr__": lambda module, name: original.__getattribute__(module, name)}
            self._module_class = type(original.__name__, (original,), hook)
            self.trt.__class__ = self._module_class
            self.patcher.on_undo(setattr, self.trt, "__class__", original)
        setattr(self._module_class, name, descriptor)

    def add_submodule(self, dotted_name: str, module: ModuleType) -> None:
        """Make `import tensorrt.<dotted_name>` give `module`."""
        if not hasattr(self.trt, "__path__"):
            self.patcher.set(self.trt, "__path__", [])
        # `from tensorrt import x` looks under the module's real name, as in "tensorrt_rtx.x".
        for package in {"tensorrt", self.library.name}:
            self.patcher.set_item(sys.modules, f"{package}.{dotted_name}", module)
