"""A new type for a dynamic input, which on TensorRT 11 only an ONNX model can take.

The changed model is parsed into a network of its own, so the script's stays as it was.
"""

from __future__ import annotations

from trtcompat.backends.native import Builder
from trtcompat.builder.onnx_inputs import with_input_types
from trtcompat.builder.parsing import Parsed, parse_model
from trtcompat.dtypes import numpy_dtype
from trtcompat.shim.records import NetworkRecord


def reparse_if_needed(net: NetworkRecord, builder: Builder) -> Parsed | None:
    """The network to build in place of the script's, or None if that one will do.

    Inputs of fixed shape are retyped in the live network, which needs no onnx package.
    """
    inputs = net.inputs()
    wanted = {tensor.name: net.tensor_types.get(tensor.name, tensor.dtype) for tensor in inputs}
    changed = {t.name: numpy_dtype(wanted[t.name]) for t in inputs if wanted[t.name] != t.dtype}
    if net.model is None or not changed or not any(-1 in tuple(t.shape) for t in inputs):
        return None
    parsed = parse_model(net.library, builder, with_input_types(net.model, changed))
    net.library.unpatched(parsed.network).name = net.unpatched.name
    return parsed
