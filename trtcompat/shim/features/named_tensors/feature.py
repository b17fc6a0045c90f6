"""When this feature is needed, and what it then patches."""

from __future__ import annotations

from trtcompat.shim import eras
from trtcompat.shim.core import Shim
from trtcompat.shim.features.named_tensors import build_time, over_bindings, run_time


def applies(shim: Shim) -> bool:
    return eras.lacks_bindings(shim.newest) and shim.library.can.bindings


def apply(shim: Shim) -> None:
    if not shim.library.can.tensors:
        over_bindings.apply(shim)
    run_time.apply(shim)
    if shim.library.can.builder:
        build_time.apply(shim)
