"""The kinds of value that inference tells apart. An expression has a set of them."""

from __future__ import annotations

import functools
from dataclasses import dataclass
from typing import FrozenSet, Iterable, Union

from trtcompat.port.reading import api


@dataclass(frozen=True)
class Instance:
    """An object of one of TensorRT's classes, or an int or a str."""

    class_name: str


@dataclass(frozen=True)
class Imported:
    """A module or something in it, such as `tensorrt.BuilderFlag.FP16`."""

    path: str


@dataclass(frozen=True)
class Own:
    """A module of the project, a def or a class in one, or an instance of such a class."""

    #: The key of the module.
    module: str
    #: Such as `Runner.infer`. Empty for the module itself.
    name: str = ""
    is_instance: bool = False


@dataclass(frozen=True)
class Collection:
    items: Kinds


@dataclass(frozen=True)
class Record:
    """A tuple whose positions hold different things."""

    fields: tuple[Kinds, ...]


@dataclass(frozen=True)
class Other:
    what: str


Kind = Union[Instance, Imported, Own, Collection, Record, Other]
Kinds = FrozenSet[Kind]

NOTHING: Kinds = frozenset()
UNKNOWN: Kinds = frozenset({Other("unknown")})
#: Known not to be TensorRT's.
FOREIGN: Kinds = frozenset({Other("foreign")})


def one(kind: Kind) -> Kinds:
    return frozenset({kind})


@functools.lru_cache(maxsize=1024)
def instance(class_name: str | None) -> Kinds:
    return one(Instance(class_name)) if class_name else UNKNOWN


def union(several: Iterable[Kinds]) -> Kinds:
    return NOTHING.union(*several)


INDEX = instance(api.INDEX)
NAME = instance(api.NAME)


def has_objects(kinds: Kinds) -> bool:
    """Whether a value may be one of TensorRT's objects."""
    return any(isinstance(kind, Instance) for kind in kinds - INDEX - NAME)


def items(kinds: Kinds) -> Kinds:
    """What iterating gives."""
    return union(map(_items, kinds))


def field(kinds: Kinds, position: int) -> Kinds:
    """What unpacking gives at a position."""
    return union(
        kind.fields[position]
        if isinstance(kind, Record) and position < len(kind.fields)
        else _items(kind)
        for kind in kinds
    )


def _items(kind: Kind) -> Kinds:
    if isinstance(kind, Collection):
        return kind.items
    if isinstance(kind, Record):
        return union(kind.fields)
    return instance(api.ITEMS.get(kind.class_name)) if isinstance(kind, Instance) else UNKNOWN
