"""Layers added by hand, as a weakly typed TensorRT understood them.

It computed in FP32 whatever the types of tensors and weights, unless a flag said otherwise. So
half operands are widened here, and the FP16 flag narrows them again when the network is built.
"""

from __future__ import annotations

from typing import Any, Callable

import numpy as np

from trtcompat.backends.library import Library
from trtcompat.backends.native import Layer, Network, Tensor
from trtcompat.shim import report
from trtcompat.shim.records import LayerRecord, NetworkRecord

WEIGHT_NAMES = ("kernel", "bias", "scale", "shift", "power")
#: The key in `LayerRecord.assigned` of the type that an identity layer converts to.
CONVERTS_TO = "converts_to"

_DEFAULT_OUTPUT_TYPES = {"add_quantize": "INT8", "add_dequantize": "FLOAT", "add_fill": "FLOAT"}


def cast_for(layer: LayerRecord, tensor: Tensor) -> Tensor:
    """The tensor in the type that the layer would have computed with."""
    net = layer.net
    if not (net.mixes_types or net.narrows_int64 or CONVERTS_TO in layer.assigned):
        return tensor
    types = net.library.trt.DataType
    dtype = wanted = net.library.unpatched(tensor).dtype
    if CONVERTS_TO in layer.assigned:
        wanted = layer.assigned[CONVERTS_TO]
    elif net.mixes_types and (dtype == types.HALF or _is_scaled_input(layer, tensor)):
        wanted = types.FLOAT
    elif net.narrows_int64 and dtype == types.INT64:
        wanted = types.INT32
    return tensor if wanted == dtype else net.add_helper("add_cast", tensor, wanted).get_output(0)


def _is_scaled_input(layer: LayerRecord, tensor: Tensor) -> bool:
    """An INT8 input stood for its integers times a scale, which the build applies."""
    unpatched, kind = layer.net.library.unpatched(tensor), layer.unpatched.type.name
    takes_integers = kind == "DEQUANTIZE" or kind.startswith("PLUGIN")
    return unpatched.dtype.name == "INT8" and unpatched.is_network_input and not takes_integers


def follow_start_value(record: LayerRecord, layer: Layer) -> None:
    """A fill layer whose start is an integer gave integers."""
    if record.unpatched.type.name == "FILL":
        unpatched = record.net.library.unpatched
        dtype = unpatched(record.unpatched.get_input(1)).dtype
        if dtype.name in ("INT32", "INT64"):
            unpatched(layer).to_type = dtype


def widened(weights: object) -> object:
    """Half weights as FP32, and anything else as it is."""
    array: Any = weights.numpy() if hasattr(weights, "numpy") else weights
    is_half = isinstance(array, np.ndarray) and array.dtype == np.float16 and array.size
    return array.astype(np.float32) if is_half else weights


def widen_own_weights(net: NetworkRecord, layer: Layer) -> None:
    unpatched = net.library.unpatched(layer)
    for name in WEIGHT_NAMES:
        weights = getattr(unpatched, name, None)
        wide = widened(weights)
        if wide is not weights:
            net.weights.append(wide)
            setattr(unpatched, name, wide)


def with_default_output_type(
    library: Library, name: str, method: Callable[..., object]
) -> Callable[..., object]:
    """The method, callable without the `output_type` that strong typing demands."""
    if name not in _DEFAULT_OUTPUT_TYPES or not library.can.strongly_typed:
        return method

    def add(network: Network, *args: object, **kwargs: object) -> object:
        if len(args) + len(kwargs) == 2:  # each of them has the type as its third argument
            kwargs["output_type"] = getattr(library.trt.DataType, _DEFAULT_OUTPUT_TYPES[name])
            report.hit("INetworkDefinition", name)
        return method(network, *args, **kwargs)

    return add
