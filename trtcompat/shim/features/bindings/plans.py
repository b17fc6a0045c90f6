"""The plans that this process built through the shim, whose order and widths are the old ones."""

from __future__ import annotations

import zlib

from trtcompat.shim.records import Records


def remember(records: Records, plan: memoryview) -> None:
    """Note a plan built for a script with bindings, so that loading it warns of nothing."""
    view = memoryview(plan)
    records.built_plans.setdefault(view.nbytes, set()).add(zlib.crc32(view))


def was_built_here(records: Records, plan: memoryview) -> bool:
    checksums = records.built_plans.get(plan.nbytes)
    return checksums is not None and zlib.crc32(plan) in checksums
