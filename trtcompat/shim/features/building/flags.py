"""Removed members of the enums that scripts turn into bit masks.

Scripts write `1 << int(member)`, and most old numbers now mean something else. So a member comes
back under a number that TensorRT cannot use, and its bit is taken out before TensorRT sees a mask.
"""

from __future__ import annotations

import operator
from typing import cast

from trtcompat import catalog
from trtcompat.backends.native import Member
from trtcompat.catalog.releases import FIRST_WITHOUT_BINDINGS
from trtcompat.shim.core import Shim

#: TensorRT's masks have 32 bits.
FIRST_SPARE_NUMBER = 32
NATIVE_BITS = (1 << FIRST_SPARE_NUMBER) - 1

_ENUMS = ("BuilderFlag", "NetworkDefinitionCreationFlag", "PreviewFeature", "TacticSource")
# Scripts also write these as bare numbers, which no later TensorRT has put to a harmful use.
_KEPT_NUMBERS = {"FP16": 0, "INT8": 1, "EXPLICIT_BATCH": 0}


def apply(shim: Shim) -> None:
    kept = dict(_KEPT_NUMBERS)
    if shim.oldest >= FIRST_WITHOUT_BINDINGS:  # 10 ignores it, and 11 reads STRONGLY_TYPED there
        del kept["EXPLICIT_BATCH"]
    for enum in _ENUMS:
        removed = [c for c in catalog.CHANGES if c.owner == enum and c.renamed_to is None]
        for spare, change in enumerate(removed, FIRST_SPARE_NUMBER):
            shim.restore_member(enum, change.name, kept.get(change.name, spare))


def bit(member: Member) -> int:
    return 1 << int(member)


def as_mask(value: int | Member) -> int:
    """TensorRT takes an enum member for its number, as in `create_network(Flag.EXPLICIT_BATCH)`."""
    is_member = hasattr(type(value), "__members__")
    return int(value) if is_member else operator.index(cast(int, value))


def own_bits(shim: Shim, enum: str) -> int:
    """The mask of the members that TensorRT itself has."""
    members = getattr(shim.patched, enum).__members__
    return sum({bit(members[name]) for name in members if shim.library.has(f"{enum}.{name}")})
