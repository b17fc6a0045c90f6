"""`OnnxParser`: the model is adapted to the script's era on its way in."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

from trtcompat import catalog
from trtcompat.backends.native import Builder, Network
from trtcompat.builder.model import OnnxModel
from trtcompat.builder.onnx_inputs import with_int32_inputs
from trtcompat.builder.parse_errors import explain_failed_parse
from trtcompat.errors import BuildError
from trtcompat.shim import messages
from trtcompat.shim.core import Shim
from trtcompat.shim.features.implicit_batch.onnx_batch import with_dynamic_batch
from trtcompat.shim.features.plugins.registry import HOW_TO_LOAD
from trtcompat.shim.records import NetworkRecord

_OWNER = "OnnxParser"
#: From TensorRT 7 the parser refused implicit batch, but scripts for 5 to 7 look alike.
_LAST_TAKEN_AS_IMPLICIT = 7


def apply(shim: Shim) -> None:
    if not shim.library.has(_OWNER):
        return
    _override_parsing(shim)

    def parse_with_weight_descriptors(self: Any, model: bytes) -> object:
        return self.parse(model)

    def supports_model(self: Any, model: bytes, path: str | None = None) -> object:
        supported = self.supports_model_v2(model, path)
        parts = range(self.num_subgraphs)
        return supported, [
            (self.get_subgraph_nodes(i), self.is_subgraph_supported(i)) for i in parts
        ]

    shim.restore_all(_OWNER, parse_with_weight_descriptors, supports_model)
    shim.restore(catalog.MODULE, "SubGraphCollection", list)


def _override_parsing(shim: Shim) -> None:
    library, initialize = shim.library, shim.to_wrap(_OWNER, "__init__")

    def __init__(self: Any, network: Network, logger: object) -> None:
        initialize(self, network, logger)
        shim.records.networks.of(network).tag(self)

    def covered_network(parser: object) -> NetworkRecord | None:
        net = shim.records.homes.get(parser)
        return None if net is None or net.era is None else net

    def parse(self: Any, model: bytes, path: str | None = None) -> object:
        net = covered_network(self)
        if net is None:
            return library.unpatched(self).parse(model, path)
        data = model if isinstance(model, bytes) else bytes(memoryview(model))
        return _parse_or_say(net, self, OnnxModel(data, Path(path) if path else None))

    def parse_from_file(self: Any, model: str) -> object:
        net = covered_network(self)
        if net is None or not os.path.isfile(model):
            return library.unpatched(self).parse_from_file(model)
        return _parse_or_say(net, self, OnnxModel.read(model))

    shim.override_all(_OWNER, __init__, parse, parse_from_file)


def parse_onnx_implicitly(shim: Shim, builder: Builder, path: str | os.PathLike[str]) -> Network:
    """A network whose batch is the model's first axis, as up to TensorRT 6. Raises BuildError."""
    library = shim.library
    network = library.unpatched(builder).create_network(1)  # explicit batch, on every version
    net = shim.records.add_network(network, shim.state.scope.caller_era() or shim.oldest)
    net.implicit, net.mixes_types = True, library.can.strongly_typed
    parser = library.trt.OnnxParser(network, builder.logger)
    _parse(net, parser, OnnxModel.read(path))
    return network


def _parse_or_say(net: NetworkRecord, parser: Any, model: OnnxModel) -> bool:
    if net.implicit and net.era is not None and net.era > _LAST_TAKEN_AS_IMPLICIT:
        net.implicit = False
        messages.say_once(
            f"TensorRT {net.era} could not parse ONNX into a network made without "
            "EXPLICIT_BATCH, so this one is taken to have it. If the script is for another "
            "TensorRT, say which with --written-for."
        )
    try:
        _parse(net, parser, model)
    except BuildError as error:
        messages.say_once(str(error))
        return False
    return True


def _parse(net: NetworkRecord, parser: Any, model: OnnxModel) -> None:
    library = net.library
    if library.can.implicit_batch and net.unpatched.has_implicit_batch_dimension:  # it would abort
        raise BuildError(
            f"{library} cannot parse ONNX into an implicit-batch network. Create the network "
            "with the flag EXPLICIT_BATCH."
        )
    if net.narrows_int64:
        model = with_int32_inputs(model)
    if net.implicit:
        model = with_dynamic_batch(model)
    if not model.parse(library, parser):
        raise BuildError(explain_failed_parse(library, model, parser, HOW_TO_LOAD))
    net.parsed, net.inferred_layers = True, net.unpatched.num_layers
    # Only a strongly typed TensorRT can need the bytes again.
    net.model = model if library.can.strongly_typed else None
