"""The changes that only an ONNX model can take: INT8, and a new type for a dynamic input.

The changed model is parsed into a network of its own, so the script's stays as it was.
"""

from __future__ import annotations

from typing import Any

from trtcompat.backends.native import (
    Builder,
    Config,
)
from trtcompat.builder.onnx_inputs import with_input_types
from trtcompat.builder.parsing import Parsed, parse_model
from trtcompat.dtypes import numpy_dtype
from trtcompat.errors import BuildError
from trtcompat.shim.features.weak_typing import calibration
from trtcompat.shim.records import NetworkRecord


def reparse_if_needed(
    net: NetworkRecord, builder: Builder, config: Config, calibrates: bool
) -> Parsed | None:
    """The network to build in place of the script's, or None if that one will do."""
    model = net.model
    if model is None:
        if calibrates:
            raise BuildError(_explain_no_model(net))
        return None
    input_types = _new_input_types(net)
    if not calibrates and not input_types:
        return None
    if calibrates:
        model = calibration.quantized(net, model, config)
    if input_types:
        model = with_input_types(model, input_types)
    parsed = parse_model(net.library, builder, model)
    net.library.own(parsed.network).name = net.own.name
    return parsed


def _new_input_types(net: NetworkRecord) -> dict[str, Any]:
    """Inputs of fixed shape are retyped in the live network, which needs no onnx package."""
    inputs = net.inputs()
    if not any(-1 in tuple(tensor.shape) for tensor in inputs):
        return {}
    wanted = {tensor.name: net.tensor_types.get(tensor.name, tensor.dtype) for tensor in inputs}
    changed = (tensor.name for tensor in inputs if wanted[tensor.name] != tensor.dtype)
    return {name: numpy_dtype(wanted[name]) for name in changed if wanted[name].name != "INT8"}


def _explain_no_model(net: NetworkRecord) -> str:
    cause = f"{net.library} cannot calibrate, so trtcompat quantizes the ONNX model instead, but"
    if net.era is None:
        return f"{cause} the code that made this network is not covered. Name it with --package."
    if net.parsed:
        return (
            f"{cause} this network was edited after parsing. Make the edits in the ONNX file, or "
            "export a model with Q/DQ nodes."
        )
    return f"{cause} this network was built by hand. Add Q/DQ layers, or export it to ONNX."
