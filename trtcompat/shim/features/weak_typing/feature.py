"""When this feature is needed, and what it then patches."""

from __future__ import annotations

from trtcompat.shim.core import Shim
from trtcompat.shim.features.weak_typing import calibrators, precision, refit_roles


def applies(shim: Shim) -> bool:
    return shim.builds_for_older_code and shim.library.can.strongly_typed


def apply(shim: Shim) -> None:
    calibrators.apply(shim)
    precision.apply(shim)
    refit_roles.apply(shim)
