"""The build-time side of the shim: builder, config, parser, network, layers and tensors."""

from __future__ import annotations

from trtcompat.shim import eras
from trtcompat.shim.core import Shim
from trtcompat.shim.features.building import builder, config, flags, parser
from trtcompat.shim.features.building.parser import parse_onnx_implicitly
from trtcompat.shim.features.implicit_batch import properties
from trtcompat.shim.features.layers import fully_connected, layer, network, tensors
from trtcompat.shim.features.named_tensors import build_time
from trtcompat.shim.features.plugins import registry
from trtcompat.shim.features.weak_typing import calibrators, precision

__all__ = ["install", "parse_onnx_implicitly"]

_PARTS = (
    flags,
    calibrators,
    config,
    builder,
    parser,
    registry,
    network,
    layer,
    tensors,
    precision,
    fully_connected,
    properties,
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
        shim.once(build_time.install)
