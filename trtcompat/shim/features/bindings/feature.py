"""When this feature is needed, and what it then patches."""

from __future__ import annotations

from trtcompat.shim import eras
from trtcompat.shim.core import Shim
from trtcompat.shim.features.bindings import engine, execute, shapes


def applies(shim: Shim) -> bool:
    return eras.has_bindings(shim.oldest) and not shim.library.can.bindings


def apply(shim: Shim) -> None:
    for part in (engine, shapes, execute):
        part.apply(shim)
