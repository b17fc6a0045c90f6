"""The plans that this process built through the shim, whose order and widths are the old ones."""

from __future__ import annotations

import zlib
from typing import Any

_checksums_by_size: dict[int, set[int]] = {}


def remember(plan: Any) -> None:
    """Note a plan built for a script with bindings, so that loading it warns of nothing."""
    view = memoryview(plan)
    _checksums_by_size.setdefault(view.nbytes, set()).add(zlib.crc32(view))


def was_built_here(plan: memoryview) -> bool:
    checksums = _checksums_by_size.get(plan.nbytes)
    return checksums is not None and zlib.crc32(plan) in checksums
