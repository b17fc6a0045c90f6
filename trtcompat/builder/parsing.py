"""Parsing a model into a network."""

from __future__ import annotations

import contextlib
from typing import Any, NamedTuple

from trtcompat.backends.library import Library
from trtcompat.builder.model import OnnxModel
from trtcompat.builder.parse_errors import explain_failed_parse
from trtcompat.builder.stock_plugins import with_standard_nodes
from trtcompat.builder.typing_mode import has_choice, needs_strong_typing
from trtcompat.errors import BuildError

_LOAD_A_PLUGIN = "with plugins=[...] or --plugin"


class Parsed(NamedTuple):
    network: Any
    parser: Any
    """Owns the network's weights, so it must outlive the build."""


def parse_model(library: Library, builder: Any, model: OnnxModel) -> Parsed:
    """On 10.x the network is weakly typed, unless the model calls for strong typing."""
    model = with_standard_nodes(model, library)
    if not has_choice(library):
        return _parse(library, builder, model, strong=library.can.strongly_typed)
    with contextlib.suppress(BuildError):  # some operators parse only with strong typing
        parsed = _parse(library, builder, model, strong=False)
        if not needs_strong_typing(library, parsed.network):
            return parsed
        del parsed
    return _parse(library, builder, model, strong=True)


def _parse(library: Library, builder: Any, model: OnnxModel, strong: bool) -> Parsed:
    network = library.unpatched(builder).create_network(_network_flags(library, strong))
    parser = library.trt.OnnxParser(network, library.log.logger)
    with library.log.capture() as logged:
        parsed = model.parse(library, parser)
    # TensorRT 8 takes some other files, and empty ones, for a model with nothing in it.
    if parsed and library.unpatched(network).num_outputs:
        return Parsed(network, parser)
    raise BuildError(explain_failed_parse(library, model, parser, _LOAD_A_PLUGIN, logged))


def _network_flags(library: Library, strong: bool) -> int:
    """Where strong typing is implied, TensorRT-RTX 1.4 still warns unless it is said."""
    asked = {"EXPLICIT_BATCH": library.can.implicit_batch, "STRONGLY_TYPED": strong}
    flags = library.trt.NetworkDefinitionCreationFlag
    return sum(1 << int(getattr(flags, name)) for name, wanted in asked.items() if wanted)
