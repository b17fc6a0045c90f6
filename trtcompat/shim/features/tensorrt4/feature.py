"""When this feature is needed, and what it then patches."""

from __future__ import annotations

from trtcompat import catalog
from trtcompat.shim.core import Shim
from trtcompat.shim.features.tensorrt4 import dims, modules


def applies(shim: Shim) -> bool:
    return shim.wants(catalog.MODULE, "DimsCHW")


def apply(shim: Shim) -> None:
    def destroy(self: object) -> None:
        """Do nothing: the object is freed with its last reference."""

    dims.apply(shim)
    modules.apply(shim)
    # The bindings lost it in 5, but scripts for 5 to 7 still carry the call.
    for change in catalog.named("destroy"):
        if shim.lacks(change.owner, "destroy"):
            shim.override_all(change.owner, destroy, report_uses=True)
