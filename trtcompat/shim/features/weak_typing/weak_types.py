"""Layers added by hand, as a weakly typed TensorRT understood them.

It computed in FP32 whatever the types of tensors and weights, unless a flag said otherwise. So
half operands are widened here, and the FP16 flag narrows them again when the network is built.
"""

from __future__ import annotations

from typing import Any, Callable

import numpy as np

from trtcompat.backends.library import Library
from trtcompat.shim import report
from trtcompat.shim.records import Graph, LayerRecord

WEIGHT_NAMES = ("kernel", "bias", "scale", "shift", "power")
#: The key in `LayerRecord.assigned` of the type that an identity layer converts to.
CONVERTS_TO = "converts_to"

_DEFAULT_OUTPUT_TYPES = {"add_quantize": "INT8", "add_dequantize": "FLOAT", "add_fill": "FLOAT"}


def cast_for(layer: LayerRecord, tensor: Any) -> Any:
    """The tensor in the type that the layer would have computed with."""
    graph = layer.graph
    if not (graph.mixes_types or graph.narrows_int64 or CONVERTS_TO in layer.assigned):
        return tensor
    types = graph.library.trt.DataType
    dtype = wanted = graph.library.own(tensor).dtype
    if CONVERTS_TO in layer.assigned:
        wanted = layer.assigned[CONVERTS_TO]
    elif graph.mixes_types and dtype == types.HALF:
        wanted = types.FLOAT
    elif graph.narrows_int64 and dtype == types.INT64:
        wanted = types.INT32
    return tensor if wanted == dtype else graph.add_helper("add_cast", tensor, wanted).get_output(0)


def follow_start_value(record: LayerRecord, layer: Any) -> None:
    """A fill layer whose start is an integer gave integers."""
    if record.own.type.name == "FILL":
        own = record.graph.library.own
        dtype = own(record.own.get_input(1)).dtype
        if dtype.name in ("INT32", "INT64"):
            own(layer).to_type = dtype


def widened(weights: Any) -> Any:
    """Half weights as FP32, and anything else as it is."""
    array = weights.numpy() if hasattr(weights, "numpy") else weights
    is_half = isinstance(array, np.ndarray) and array.dtype == np.float16 and array.size
    return array.astype(np.float32) if is_half else weights


def widen_own_weights(graph: Graph, layer: Any) -> None:
    own = graph.library.own(layer)
    for name in WEIGHT_NAMES:
        weights = getattr(own, name, None)
        wide = widened(weights)
        if wide is not weights:
            graph.weights.append(wide)
            setattr(own, name, wide)


def with_default_output_type(
    library: Library, name: str, method: Callable[..., Any]
) -> Callable[..., Any]:
    """The method, callable without the `output_type` that strong typing demands."""
    if name not in _DEFAULT_OUTPUT_TYPES or not library.can.strongly_typed:
        return method

    def add(network: Any, *args: Any, **kwargs: Any) -> Any:
        if len(args) + len(kwargs) == 2:  # each of them has the type as its third argument
            kwargs["output_type"] = getattr(library.trt.DataType, _DEFAULT_OUTPUT_TYPES[name])
            report.hit("INetworkDefinition", name)
        return method(network, *args, **kwargs)

    return add
