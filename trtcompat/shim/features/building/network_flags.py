"""`Builder.create_network`. Each version read its flags in another way."""

from __future__ import annotations

from typing import NamedTuple

from trtcompat.backends.native import Builder, Member
from trtcompat.catalog.releases import FIRST_STRONGLY_TYPED, FIRST_WITHOUT_BINDINGS
from trtcompat.shim import report
from trtcompat.shim.core import Shim
from trtcompat.shim.features.building import flags

#: The versions that changed what a network is by default.
NEW_DEFAULTS = (FIRST_WITHOUT_BINDINGS, FIRST_STRONGLY_TYPED)

_ENUM = "NetworkDefinitionCreationFlag"
_EXPLICIT_BATCH = 0b01
_EXPLICIT_PRECISION = 0b10


class _Reading(NamedTuple):
    """What a mask means to the code of one version."""

    implicit_by_default: bool
    always_strong: bool
    #: The bits that the version had. Those of later versions' flags pass through.
    old_bits: int = 0
    #: STRONGLY_TYPED took over the bit of EXPLICIT_PRECISION, which came with EXPLICIT_BATCH.
    knows_strong: bool = True


#: By the first version that reads so, newest first.
_READINGS = {
    FIRST_STRONGLY_TYPED: _Reading(implicit_by_default=False, always_strong=True),
    FIRST_WITHOUT_BINDINGS: _Reading(implicit_by_default=False, always_strong=False),
    9: _Reading(True, False, _EXPLICIT_BATCH | _EXPLICIT_PRECISION),
    0: _Reading(True, False, _EXPLICIT_BATCH | _EXPLICIT_PRECISION, knows_strong=False),
}


def apply(shim: Shim) -> None:
    def create_network(self: Builder, flags: int | Member = 0) -> object:
        return _create_network(shim, self, flags, shim.state.scope.caller_era())

    shim.override("Builder", "create_network", create_network)


def _create_network(shim: Shim, builder: Builder, value: int | Member, era: int | None) -> object:
    can = shim.library.can
    is_restored = hasattr(value, "name") and int(value) >= flags.FIRST_SPARE_NUMBER
    mask = 0 if is_restored else flags.as_mask(value) & flags.NATIVE_BITS
    implicit = mixes_types = False
    if era is not None:
        reading = next(reading for first, reading in _READINGS.items() if era >= first)
        strong = reading.always_strong or _asks_for_strong_typing(shim, mask, reading)
        explicit = strong or bool(mask & _EXPLICIT_BATCH) or not reading.implicit_by_default
        implicit = not (explicit or can.implicit_batch)
        mixes_types = can.strongly_typed and not strong
        if can.implicit_batch:
            mask |= _EXPLICIT_BATCH * explicit
        else:
            mask &= ~reading.old_bits
        if strong or can.strongly_typed:  # where it is implied, TensorRT warns unless it is said
            mask |= _own_bit(shim, "STRONGLY_TYPED")
    network = shim.unpatched(builder).create_network(mask)
    if network is None:
        return None
    net = shim.records.add_network(network, era)
    net.implicit, net.mixes_types = implicit, mixes_types
    if implicit:
        report.hit("Builder", "create_network")
    return network


def _asks_for_strong_typing(shim: Shim, mask: int, reading: _Reading) -> bool:
    """In TensorRT 11 the flag has the bit that EXPLICIT_BATCH had."""
    strong_bit = _own_bit(shim, "STRONGLY_TYPED")
    explicit = getattr(getattr(shim.patched, _ENUM), "EXPLICIT_BATCH", None)
    shares_bit = explicit is not None and flags.bit(explicit) == strong_bit
    may_be_old_flag = shares_bit or (mask & _EXPLICIT_BATCH and not reading.knows_strong)
    return bool(mask & strong_bit) and not may_be_old_flag


def _own_bit(shim: Shim, name: str) -> int:
    """0 if TensorRT itself has no such flag."""
    enum = getattr(shim.library.trt, _ENUM)
    return flags.bit(getattr(enum, name)) if shim.has(_ENUM, name) else 0
