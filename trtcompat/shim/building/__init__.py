"""The build-time side of the shim: builder, config, parser, network, layers and tensors."""

from __future__ import annotations

from trtcompat.shim import eras
from trtcompat.shim.building import (
    builder,
    calibrators,
    config,
    flags,
    fully_connected,
    implicit_properties,
    layers,
    network,
    newer,
    parser,
    plugins,
    precision,
    tensors,
)
from trtcompat.shim.building.parser import parse_onnx_implicitly
from trtcompat.shim.core import Shim

__all__ = ["install", "parse_onnx_implicitly"]

_PARTS = (
    flags,
    calibrators,
    config,
    builder,
    parser,
    plugins,
    network,
    layers,
    tensors,
    precision,
    fully_connected,
    implicit_properties,
)


def install(shim: Shim) -> None:
    """Patch what the eras so far need. Each further `install` calls this again."""
    if not shim.library.can.builder:
        return
    installed = eras.era_of_library(shim.library)
    if shim.oldest < installed:
        for part in _PARTS:
            part.install(shim)
    if installed <= eras.LAST_WITH_BINDINGS < shim.newest:
        shim.once(builder.override_create_network)
        shim.once(newer.install)
