"""The changes that only an ONNX model can take: INT8, and a new type for a dynamic input.

The changed model is parsed into a network of its own, so the script's stays as it was.
"""

from __future__ import annotations

from typing import Any

from trtcompat.builder.onnx_inputs import with_input_types
from trtcompat.builder.parsing import Parsed, parse_model
from trtcompat.dtypes import numpy_dtype
from trtcompat.errors import BuildError
from trtcompat.shim.features.weak_typing import calibration
from trtcompat.shim.records import Graph


def reparse_if_needed(graph: Graph, builder: Any, config: Any, calibrates: bool) -> Parsed | None:
    """The network to build in place of the script's, or None if that one will do."""
    model = graph.model
    if model is None:
        if calibrates:
            raise BuildError(_explain_no_model(graph))
        return None
    input_types = _new_input_types(graph)
    if not calibrates and not input_types:
        return None
    if calibrates:
        model = calibration.quantized(graph, model, config)
    if input_types:
        model = with_input_types(model, input_types)
    parsed = parse_model(graph.library, builder, model)
    graph.library.own(parsed.network).name = graph.own.name
    return parsed


def _new_input_types(graph: Graph) -> dict[str, Any]:
    """Inputs of fixed shape are retyped in the live network, which needs no onnx package."""
    inputs = graph.inputs()
    if not any(-1 in tuple(tensor.shape) for tensor in inputs):
        return {}
    wanted = {tensor.name: graph.tensor_types.get(tensor.name, tensor.dtype) for tensor in inputs}
    changed = (tensor.name for tensor in inputs if wanted[tensor.name] != tensor.dtype)
    return {name: numpy_dtype(wanted[name]) for name in changed if wanted[name].name != "INT8"}


def _explain_no_model(graph: Graph) -> str:
    cause = f"{graph.library} cannot calibrate, so trtcompat quantizes the ONNX model instead, but"
    if graph.era is None:
        return f"{cause} the code that made this network is not covered. Name it with --package."
    if graph.parsed:
        return (
            f"{cause} this network was edited after parsing. Make the edits in the ONNX file, or "
            "export a model with Q/DQ nodes."
        )
    return f"{cause} this network was built by hand. Add Q/DQ layers, or export it to ONNX."
