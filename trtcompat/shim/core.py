"""The handle through which the features change one TensorRT module."""

from __future__ import annotations

import sys
from types import ModuleType
from typing import Any, Callable, Iterable, NamedTuple, Protocol

from trtcompat import catalog
from trtcompat.backends.library import Library
from trtcompat.catalog import releases
from trtcompat.shim import report
from trtcompat.shim.patching import Patcher
from trtcompat.shim.records import Records
from trtcompat.shim.state import State


class Feature(Protocol):
    """A module that says when it is needed, and patches TensorRT then."""

    def applies(self, shim: Shim) -> bool: ...
    def apply(self, shim: Shim) -> None: ...


class Patch(NamedTuple):
    value: object
    #: The feature that set the name, and then those that wrapped it.
    features: tuple[str, ...]
    report_uses: bool


class Shim:
    """One patched TensorRT. Owners are named as in the catalog, `catalog.MODULE` included."""

    def __init__(self, library: Library, state: State) -> None:
        self.library = library
        self.unpatched = library.unpatched
        self.state = state
        #: The major version whose API the library has.
        self.installed = releases.api_of(library.version)
        #: The module as scripts see it. `library.trt` and `unpatched` see past the patches.
        self.patched: Any = library.module
        self.patcher = Patcher()
        self.records = Records(library)
        self.patches: dict[tuple[str, str], Patch] = {}
        self._feature = ""
        self._to_wrap: set[tuple[str, str]] = set()
        self._classes_and_modules: dict[str, object] = {}
        self._module_class: type | None = None

    @property
    def oldest(self) -> int:
        return min(version.major for version in self.state.written_for)

    @property
    def newest(self) -> int:
        return max(version.major for version in self.state.written_for)

    @property
    def serves_other_versions(self) -> bool:
        return not self.oldest == self.newest == self.installed

    @property
    def builds_for_older_code(self) -> bool:
        return self.library.can.builder and self.oldest < self.installed

    def apply(self, features: Iterable[tuple[str, Feature]]) -> None:
        """Work out every patch afresh, so that the order of `install` calls cannot matter.

        A later call only ever needs more. So each name is swapped for its new form, and another
        thread never finds it missing or half wrapped.
        """
        self.patches = {}
        for self._feature, feature in features:
            if feature.applies(self):
                feature.apply(self)
        for (owner, name), (value, _, report_uses) in self.patches.items():
            watched = report_uses and report.is_recording()
            if owner != catalog.MODULE:
                value = report.Watched(owner, name, value) if watched else value
                self.patcher.set(getattr(self.library.trt, owner), name, value)
            elif watched:
                self.add_module_descriptor(name, report.watched_module_name(name))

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
        """Whether the owner is there, and neither TensorRT nor a feature gave it this name."""
        has_owner = owner == catalog.MODULE or self.library.has(owner)
        return has_owner and (owner, name) not in self.patches and not self.has(owner, name)

    def watch(self, owner: str, name: str) -> None:
        """Let `--report` see the uses of a name that this TensorRT still has."""
        if (owner, name) not in self.patches and self.has(owner, name):
            holder = self.patched if owner == catalog.MODULE else getattr(self.library.trt, owner)
            if name in vars(holder):
                self.override(owner, name, self.to_wrap(owner, name), report_uses=True)

    def restore(self, owner: str, name: str, value: object) -> None:
        """Bring back a removed name, if it is wanted and missing. `--report` sees its uses."""
        if self.wants(owner, name) and self.lacks(owner, name):
            self.override(owner, name, value, report_uses=True)

    def restore_all(self, owner: str, *functions: Callable[..., object]) -> None:
        """Restore each function under its own name."""
        for function in functions:
            self.restore(owner, function.__name__, function)

    def override_all(
        self, owner: str, *functions: Callable[..., object], report_uses: bool = False
    ) -> None:
        for function in functions:
            self.override(owner, function.__name__, function, report_uses=report_uses)

    def override(self, owner: str, name: str, value: object, *, report_uses: bool = False) -> None:
        """Set a name, whether or not TensorRT has it. To set it again, ask `to_wrap` first."""
        key = owner, name
        earlier = self.patches[key].features if key in self.patches else ()
        if earlier and key not in self._to_wrap:
            raise RuntimeError(
                f"{self._feature} would replace the patch of {owner}.{name} by {earlier[-1]}. "
                "Wrap that one, with `Shim.to_wrap`."
            )
        self._to_wrap.discard(key)
        if owner == catalog.MODULE:  # at once, since later features read these
            value = self._first(name, value)
            self.patcher.set_item(vars(self.patched), name, value)
        self.patches[key] = Patch(value, (*earlier, self._feature), report_uses)

    def to_wrap(self, owner: str, name: str) -> Any:
        """What a name holds so far. The caller overrides it with something that calls this."""
        self._to_wrap.add((owner, name))
        if (owner, name) in self.patches:
            return self.patches[owner, name].value
        trt = self.library.trt
        return self.library.definition(self.patched if not owner else getattr(trt, owner), name)

    def restore_member(self, enum: str, name: str, number: int | None = None) -> None:
        """Bring back an enum member, if it is wanted and missing. Its default number is free."""
        if self.wants(enum, name) and self.lacks(enum, name):
            if number is None:
                members = getattr(self.library.trt, enum).__members__
                last = max(int(members[known]) for known in members if self.has(enum, known))
                number = last + 1 + [c.name for c in catalog.CHANGES if c.owner == enum].index(name)
            self.add_member(enum, name, number)

    def add_member(self, enum: str, name: str, number: int) -> Any:
        cls = getattr(self.library.trt, enum)
        member = cls(number)
        self.override(enum, name, member, report_uses=True)
        # pybind11 reads `__members__`, `name` and `str` from this table.
        self.patcher.set_item(getattr(cls, "__entries"), name, (member, None))
        return member

    def add_module_descriptor(self, name: str, descriptor: property) -> None:
        """Give the module an attribute that is computed on each use."""
        if self._module_class is None:
            original: type[ModuleType] = type(self.patched)
            # Any `__getattr__` stops Python 3.14 from reading a module's dictionary directly, past
            # the descriptors, once a line has run a few times. This one only raises again.
            hook = {"__getattr__": lambda module, name: original.__getattribute__(module, name)}
            self._module_class = type(original.__name__, (original,), hook)
            self.patched.__class__ = self._module_class
            self.patcher.on_undo(setattr, self.patched, "__class__", original)
        setattr(self._module_class, name, descriptor)

    def add_submodule(self, dotted_name: str, module: ModuleType) -> None:
        """Make `import tensorrt.<dotted_name>` give `module`."""
        if not hasattr(self.patched, "__path__"):
            self.patcher.set(self.patched, "__path__", [])
        kept = self._first(dotted_name, module)
        # `from tensorrt import x` looks under the module's real name, as in "tensorrt_rtx.x".
        for package in {"tensorrt", self.library.name}:
            self.patcher.set_item(sys.modules, f"{package}.{dotted_name}", kept)

    def _first(self, name: str, value: object) -> object:
        """Scripts hold on to classes and modules, so a later `install` must not make new ones."""
        is_held = isinstance(value, (type, ModuleType))
        return self._classes_and_modules.setdefault(name, value) if is_held else value
