"""Enums that behave as pybind11's: any number makes a member, and none equals an int."""

from __future__ import annotations

import functools
import operator
from typing import Any


class _EnumType(type):
    @property
    def __members__(cls) -> dict[str, Any]:
        return {name: member for name, (member, _) in getattr(cls, "__entries").items()}


class Member(metaclass=_EnumType):
    __slots__ = ("__weakref__", "_value")

    def __init__(self, value: int) -> None:
        self._value = operator.index(value)

    @property
    def value(self) -> int:
        return self._value

    @property
    def name(self) -> str:
        entries = getattr(type(self), "__entries").items()
        return str(next((name for name, (member, _) in entries if member == self), "???"))

    def __index__(self) -> int:
        return self._value

    __int__ = __hash__ = __index__

    def __eq__(self, other: object) -> bool:
        return isinstance(other, type(self)) and other._value == self._value

    def __str__(self) -> str:
        return f"{type(self).__name__}.{self.name}"

    def __repr__(self) -> str:
        return f"<{self}: {self._value}>"


@functools.total_ordering
class _Ordered(Member):
    __slots__ = ()

    def __lt__(self, other: Member) -> bool:
        if type(other) is not type(self):
            raise TypeError("Expected an enumeration of matching type!")
        return self._value < other._value


def make_enum(name: str, values: dict[str, int]) -> Any:
    base = _Ordered if name == "Severity" else Member
    entries: dict[str, Any] = {}
    enum = _EnumType(
        name, (base,), {"__slots__": (), "__module__": "tensorrt", "__entries": entries}
    )
    for member, value in values.items():
        entries[member] = (enum(value), None)
        setattr(enum, member, entries[member][0])
    return enum
