"""The plans that this process built through the shim, whose order and widths are the old ones."""

from __future__ import annotations

import zlib
from typing import Any

from trtcompat.shim.objects import SideTable

_checksums_by_size: dict[int, set[int]] = {}
_ready_made: SideTable[bool] = SideTable()


def remember(plan: Any) -> None:
    """Note a plan built for a script with bindings, so that loading it warns of nothing."""
    view = memoryview(plan)
    _checksums_by_size.setdefault(view.nbytes, set()).add(zlib.crc32(view))


def was_built_here(plan: memoryview) -> bool:
    checksums = _checksums_by_size.get(plan.nbytes)
    return checksums is not None and zlib.crc32(plan) in checksums


def mark_ready_made(engine: Any) -> None:
    _ready_made.set(engine, True)


def is_ready_made(engine: Any) -> bool:
    """Whether an engine came from a plan that nothing is known about."""
    return _ready_made.get(engine) is not None
