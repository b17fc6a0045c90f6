"""Every change to TensorRT's Python API, as data.

The shim, the checker, the porter and the table in the docs all read it. Members of a class
that was itself removed have no entries of their own.
"""

from __future__ import annotations

from importlib import import_module
from importlib.util import find_spec

from trtcompat.catalog.arrivals import ARRIVALS
from trtcompat.catalog.gone_in_10 import BY_NAME
from trtcompat.catalog.model import MODULE, Arrival, Change, Fidelity, Kind, Version
from trtcompat.catalog.releases import MAJORS

__all__ = [
    "ARRIVALS",
    "BY_NAME",
    "CHANGES",
    "MODULE",
    "Arrival",
    "Change",
    "Fidelity",
    "Kind",
    "Version",
    "find",
    "named",
    "old_name",
]

CHANGES: tuple[Change, ...] = tuple(
    change
    for major in MAJORS
    if find_spec(f"{__name__}.gone_in_{major}")
    for change in import_module(f"{__name__}.gone_in_{major}").CHANGES
)

_BY_KEY = {(change.owner, change.name): change for change in CHANGES}
_OLD_NAMES = {(c.owner, c.renamed_to): c.name for c in CHANGES if c.fidelity is Fidelity.EXACT}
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


def old_name(owner: str, name: str) -> str:
    """Return what `owner.name` was called before a plain rename, or else `name`."""
    return _OLD_NAMES.get((owner, name), name)
