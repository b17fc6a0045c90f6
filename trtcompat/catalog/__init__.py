"""Every change to TensorRT's Python API, as data.

The shim, the checker, the porter and the table in the docs all read it. Members of a class
that was itself removed have no entries of their own.
"""

from __future__ import annotations

from trtcompat.catalog import gone_in_5, gone_in_8, gone_in_10, gone_in_11
from trtcompat.catalog.arrivals import ARRIVALS
from trtcompat.catalog.gone_in_10 import BY_NAME
from trtcompat.catalog.model import MODULE, Arrival, Change, Fit, Kind, Version

__all__ = [
    "ARRIVALS",
    "BY_NAME",
    "CHANGES",
    "MODULE",
    "Arrival",
    "Change",
    "Fit",
    "Kind",
    "Version",
    "find",
    "named",
]

CHANGES: tuple[Change, ...] = (
    *gone_in_5.CHANGES,
    *gone_in_8.CHANGES,
    *gone_in_10.CHANGES,
    *gone_in_11.CHANGES,
)

_BY_KEY = {(change.owner, change.name): change for change in CHANGES}
_NAMESAKES: dict[str, list[Change]] = {}
for _change in CHANGES:
    _NAMESAKES.setdefault(_change.name, []).append(_change)


def find(owner: str, name: str) -> Change | None:
    """Return the change to `owner.name`, if any. A layer class inherits those of `ILayer`."""
    change = _BY_KEY.get((owner, name))
    if change is None and owner.startswith("I") and owner.endswith("Layer"):
        return _BY_KEY.get(("ILayer", name))
    return change


def named(name: str) -> tuple[Change, ...]:
    """Return the changes to `name` on any owner."""
    return tuple(_NAMESAKES.get(name, ()))
