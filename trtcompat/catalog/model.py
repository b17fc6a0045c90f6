"""The records that the catalog is made of."""

from __future__ import annotations

from dataclasses import dataclass, replace
from enum import Enum
from typing import Tuple

Version = Tuple[int, int]

#: The owner of a name that sits directly in the `tensorrt` module.
MODULE = ""


class Fidelity(Enum):
    """How faithfully the replacement reproduces the old behaviour."""

    EXACT = "exact"
    APPROXIMATE = "approximate"
    IMPOSSIBLE = "impossible"


class Kind(Enum):
    """What happened to a name after its last version."""

    REMOVED = "removed"
    READ_ONLY = "read-only"
    CHANGED = "changed"


def qualify(owner: str, name: str) -> str:
    """Spell a name as in `ICudaEngine.num_bindings` or `trt.DimsCHW`."""
    return f"{owner or 'trt'}.{name}"


@dataclass(frozen=True)
class Change:
    """One name that a release of TensorRT removed, made read-only or gave another meaning."""

    owner: str
    name: str
    last: Version
    fidelity: Fidelity
    #: What to write instead, as a phrase that can follow "use". Empty if there is nothing.
    replacement: str = ""
    #: A full sentence on what differs, or on what to do where nothing replaces the name.
    advice: str = ""
    #: The new name on the same owner, where it takes the same arguments in the same order.
    renamed_to: str | None = None
    #: What the new name takes differently all the same: "keywords" or "values".
    differs_in: str = ""
    #: The answer that it would always give now, as code.
    constant: str = ""
    #: It no longer chooses anything, so code can do without it.
    is_moot: bool = False
    kind: Kind = Kind.REMOVED
    #: What patches it, under `trtcompat/shim/features`. "none" if it needs no patch.
    feature: str = "none"

    @property
    def qualified_name(self) -> str:
        return qualify(self.owner, self.name)

    @property
    def gone_in(self) -> int:
        """The first major version that cannot be relied on to behave the old way."""
        # 10.0 alone had a few names that later releases of 10 spell differently.
        return 10 if self.last == (10, 0) else self.last[0] + 1

    @property
    def summary(self) -> str:
        """What happened, without a full stop."""
        happened = {
            Kind.REMOVED: "was removed in",
            Kind.READ_ONLY: "cannot be assigned from",
            Kind.CHANGED: "changed in",
        }[self.kind]
        return f"`{self.qualified_name}` {happened} TensorRT {self.gone_in}"

    @property
    def cure(self) -> str:
        """What to do about it, in full sentences."""
        use = f"Use {self.replacement}." if self.replacement else ""
        return f"{use} {self.advice}".strip()

    @property
    def message(self) -> str:
        return f"{self.summary}. {self.cure}"


def by_feature(**groups: list[Change]) -> list[Change]:
    """The changes, each with the shim's feature that it is listed under."""
    return [replace(change, feature=name) for name, group in groups.items() for change in group]


@dataclass(frozen=True)
class Arrival:
    """A name that older releases lack. `first` is the first surveyed release that has it."""

    owner: str
    name: str
    first: Version


@dataclass(frozen=True)
class Group:
    """Shorthand for writing down the changes that share an owner and a last version.

    Where a method takes `names`, that is one or more names separated by spaces.
    """

    owner: str
    last: Version

    def renamed(self, advice: str = "", differs_in: str = "", /, **new_names: str) -> list[Change]:
        """Plain renames: exact, unless there is advice to give on a difference."""
        fidelity = Fidelity.APPROXIMATE if advice else Fidelity.EXACT
        return [
            Change(self.owner, old, self.last, fidelity, f"`{new}`", advice, new, differs_in)
            for old, new in new_names.items()
        ]

    def exact(self, names: str, replacement: str, advice: str = "") -> list[Change]:
        return self._each(names, Fidelity.EXACT, replacement, advice)

    def approximate(self, names: str, replacement: str, advice: str = "") -> list[Change]:
        return self._each(names, Fidelity.APPROXIMATE, replacement, advice)

    def constant(self, names: str, fidelity: Fidelity, value: str) -> list[Change]:
        changes = self._each(names, fidelity, f"the constant {value}", "")
        return [replace(change, constant=value) for change in changes]

    def moot(
        self, names: str, fidelity: Fidelity, advice: str, replacement: str = ""
    ) -> list[Change]:
        changes = self._each(names, fidelity, replacement, advice)
        return [replace(change, is_moot=True) for change in changes]

    def impossible(self, names: str, advice: str) -> list[Change]:
        return self._each(names, Fidelity.IMPOSSIBLE, "", advice)

    def read_only(self, names: str, replacement: str, advice: str = "") -> list[Change]:
        return self._each(names, Fidelity.APPROXIMATE, replacement, advice, Kind.READ_ONLY)

    def changed(self, names: str, fidelity: Fidelity, advice: str) -> list[Change]:
        return self._each(names, fidelity, "", advice, Kind.CHANGED)

    def _each(
        self,
        names: str,
        fidelity: Fidelity,
        replacement: str,
        advice: str,
        kind: Kind = Kind.REMOVED,
    ) -> list[Change]:
        return [
            Change(self.owner, name, self.last, fidelity, replacement, advice, kind=kind)
            for name in names.split()
        ]
