"""When this feature is needed, and what it then patches."""

from __future__ import annotations

from trtcompat.shim.core import Shim
from trtcompat.shim.features.building import builder, config, flags, network_flags, parser


def applies(shim: Shim) -> bool:
    return shim.library.can.builder and (shim.oldest < shim.installed or _is_newer(shim))


def _is_newer(shim: Shim) -> bool:
    """Whether some code expects explicit batch or strong typing that it does not ask for."""
    return any(shim.installed < first <= shim.newest for first in network_flags.NEW_DEFAULTS)


def apply(shim: Shim) -> None:
    network_flags.apply(shim)
    if shim.builds_for_older_code:
        for part in (flags, config, builder, parser):
            part.apply(shim)
