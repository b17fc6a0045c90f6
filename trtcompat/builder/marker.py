"""The mark of an emulated implicit-batch plan, kept in the network's name.

TensorRT copies a network's name into the plan, so the mark survives saving and loading while the
plan stays a plain one. Version 1 reads ``trtcompat/1;max_batch_size=4;the user's name`` and says
that axis 0 of every input and output is a batch axis that the script does not see.
"""

from __future__ import annotations

import re
from typing import NamedTuple

from trtcompat.builder import io_record
from trtcompat.errors import TrtCompatError

VERSION = 1

_HEADER = re.compile(r"trtcompat/([0-9]+);")
_BODY = re.compile(r"max_batch_size=([1-9][0-9]*);(.*)", re.DOTALL)


class Marker(NamedTuple):
    """The largest batch that a plan runs, and the name that the user gave its network."""

    max_batch_size: int
    name: str


def write(marker: Marker) -> str:
    """Return the network name that carries `marker`."""
    return f"trtcompat/{VERSION};max_batch_size={marker.max_batch_size};{marker.name}"


def read(name: str) -> Marker | None:
    """Return the marker in an engine's name, or None if the plan is an ordinary one."""
    header = _HEADER.match(name)
    if header is None:
        return None
    version = int(header.group(1))
    if version > VERSION:
        raise TrtCompatError(
            f"This plan carries a version {version} trtcompat marker, and this trtcompat reads "
            f"up to version {VERSION}. Upgrade trtcompat, or build the plan again."
        )
    body = _BODY.fullmatch(io_record.strip(name), header.end())
    if body is None:
        raise TrtCompatError(
            f"The trtcompat marker in this plan's name is damaged: {name!r}. Build the plan again."
        )
    return Marker(int(body.group(1)), body.group(2))
