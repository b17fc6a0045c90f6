"""Choosing the layers of a network that can safely compute in FP16.

Convolutions, matrix products and large look-up tables run in FP16. The cheap layers after them
stay in FP16 for as long as all their data is; mixing with FP32 gives FP32. So whatever comes
out of a reduction, a power or a huge constant (an attention mask) is never narrowed on its way.
"""

from __future__ import annotations

from typing import Any, Mapping

import numpy as np

from trtcompat.builder.editor import Layer, NetworkEditor, readers
from trtcompat.dtypes import Array

_HEAVY = {"ATTENTION_INPUT", "CONVOLUTION", "DECONVOLUTION", "MATRIX_MULTIPLY", "EINSUM"}
_REARRANGING = {"CONCATENATION", "IDENTITY", "SHUFFLE", "SLICE", "SQUEEZE", "UNSQUEEZE"}
_FOLLOWING = _REARRANGING | {
    "ACTIVATION",
    "ATTENTION_OUTPUT",
    "ELEMENTWISE",
    "GATHER",
    "NORMALIZATION",
    "PADDING",
    "PARAMETRIC_RELU",
    "POOLING",
    "RESIZE",
    "SCALE",
    "SELECT",
    "SOFTMAX",
}
_ON_REQUEST = {"LRN", "REDUCE", "UNARY"}
_WEIGHT_NAMES = {
    "CONVOLUTION": ("kernel", "bias"),
    "DECONVOLUTION": ("kernel", "bias"),
    "SCALE": ("scale", "shift", "power"),
}
# A smaller table saves nothing, and often holds values that must stay exact, such as anchors.
_LARGE_TABLE = 1 << 14
_HALF = np.finfo(np.float16)


class HalfChoice:
    """Made before any edit, since each edit changes the types that TensorRT infers."""

    def __init__(self, editor: NetworkEditor, layers: list[Layer], pins: Mapping[str, Any]) -> None:
        self._editor = editor
        self._pins = pins
        tensors = [*editor.inputs(), *(tensor for layer in layers for tensor in layer.outputs)]
        dtypes = {tensor: editor.own(tensor).dtype for tensor in tensors}
        heavy_results = (layer.outputs[0] for layer in layers if layer.kind in _HEAVY)
        self.was_half = any(dtypes[tensor] == editor.types.HALF for tensor in heavy_results)
        self._floats = {tensor for tensor in tensors if dtypes[tensor] == editor.types.FLOAT}
        self._constants: dict[Any, list[Array]] = {}
        self._dequantized: set[Any] = set()
        self.layers: set[Layer] = set()
        self.tensors: set[Any] = set()
        """The outputs of those layers."""
        self.out_of_range: list[Layer] = []
        """The layers that stay FP32 only because FP16 cannot hold their constants."""

        # Not in the order of creation: set_input can connect a layer to a later one.
        for layer in _in_flow_order(layers):
            self._trace_origin(layer)
            if self._suits_half(layer):
                self._choose(layer)
        for layer in layers:
            if layer.kind == "ITERATOR" and self.data_inputs(layer):
                # A cast between an iterator and its product breaks TensorRT's fused RNNs.
                for step in self._path_to_half_products(layer, layers) or ():
                    self._choose(step)

    def _choose(self, layer: Layer) -> None:
        self.layers.add(layer)
        self.tensors.update(self._floats.intersection(layer.outputs))

    def _path_to_half_products(self, start: Layer, layers: list[Layer]) -> list[Layer] | None:
        """The layers that carry `start`'s output to FP16 products; None if it goes elsewhere."""
        path = [start]
        for reader, _ in readers(layers, start.outputs[0]):
            if reader.kind == "SHAPE" or (reader.kind in _HEAVY and reader in self.layers):
                continue
            carries = reader.kind in _REARRANGING
            onward = self._path_to_half_products(reader, layers) if carries else None
            if onward is None:
                return None
            path += onward
        return path

    def data_inputs(self, layer: Layer) -> dict[int, Any]:
        """The FP32 inputs that the layer computes with, by index."""
        inputs = layer.inputs[:1] if layer.kind == "RESIZE" else layer.inputs
        return {index: tensor for index, tensor in enumerate(inputs) if tensor in self._floats}

    def _trace_origin(self, layer: Layer) -> None:
        sources = list(self.data_inputs(layer).values())
        if layer.kind == "CONSTANT" and layer.outputs[0] in self._floats:
            self._constants[layer.outputs[0]] = [_array(self._editor.properties(layer).weights)]
        elif layer.kind == "DEQUANTIZE":
            self._dequantized.update(layer.outputs)
        elif layer.kind in _REARRANGING | {"CAST"} and sources:
            if all(tensor in self._constants for tensor in sources):
                arrays = [array for tensor in sources for array in self._constants[tensor]]
                self._constants[layer.outputs[0]] = arrays
            elif self._dequantized.intersection(sources):
                self._dequantized.update(layer.outputs)

    def _suits_half(self, layer: Layer) -> bool:
        sources = list(self.data_inputs(layer).values())
        if not sources or layer.kind not in _HEAVY | _FOLLOWING | _ON_REQUEST:
            return False
        if self._dequantized.intersection(sources):  # a cast would break TensorRT's INT8 fusion
            return False
        if layer.name in self._pins:
            return bool(self._pins[layer.name] == self._editor.types.HALF)
        if layer.kind == "ATTENTION_INPUT":  # has no FP32 kernel, whatever its mask holds
            return True
        if not (self._starts_half(layer, sources) or self._follows_half(layer, sources)):
            return False
        constants = [array for tensor in sources for array in self._constants.get(tensor, ())]
        weights = held_weights(self._editor, layer)
        weights_fit = all(_fits_half(array, name == "bias") for name, array in weights.items())
        if weights_fit and all(map(_fits_half, constants)):
            return True
        self.out_of_range.append(layer)
        return False

    def _starts_half(self, layer: Layer, sources: list[Any]) -> bool:
        if layer.kind == "GATHER":
            return sum(a.size for a in self._constants.get(sources[0], ())) >= _LARGE_TABLE
        return layer.kind in _HEAVY

    def _follows_half(self, layer: Layer, sources: list[Any]) -> bool:
        if layer.kind not in _FOLLOWING or self._is_power(layer):
            return False
        variables = [tensor for tensor in sources if tensor not in self._constants]
        return bool(variables) and self.tensors.issuperset(variables)

    def _is_power(self, layer: Layer) -> bool:
        if layer.kind == "SCALE":
            return bool(np.any(_array(self._editor.properties(layer).power) != 1))
        if layer.kind != "ELEMENTWISE":
            return False
        operation = self._editor.properties(layer).op.name
        return bool(operation == "POW" or (operation == "PROD" and len(set(layer.inputs)) == 1))


def loop_layers(layers: list[Layer]) -> list[Layer]:
    """The layers inside loops, and the products that TensorRT fuses into a loop from before it."""
    inside: set[Any] = set()
    for layer in _in_flow_order(layers):
        continues = layer.kind != "LOOP_OUTPUT" and inside.intersection(layer.inputs)
        if continues or layer.kind in ("ITERATOR", "RECURRENCE"):
            inside.update(layer.outputs)
    before = {layer.inputs[0] for layer in layers if layer.kind == "ITERATOR"}
    for layer in reversed(_in_flow_order(layers)):
        if layer.kind in _REARRANGING | {"ELEMENTWISE"} and before.intersection(layer.outputs):
            before.update(layer.inputs)
    tensors = inside | before
    return [layer for layer in layers if tensors.intersection(layer.outputs)]


def _in_flow_order(layers: list[Layer]) -> list[Layer]:
    """Producers before their readers. A loop's back edge is cut at its recurrence."""
    producers = {tensor: layer for layer in layers for tensor in layer.outputs}
    ordered: dict[Layer, None] = {}
    seen = set()
    stack = layers[::-1]
    while stack:
        layer = stack[-1]
        if layer in seen:
            ordered[stack.pop()] = None
            continue
        seen.add(layer)
        inputs = layer.inputs[:1] if layer.kind == "RECURRENCE" else layer.inputs
        stack.extend(producers[t] for t in inputs if t in producers and producers[t] not in seen)
    return list(ordered)


def held_weights(editor: NetworkEditor, layer: Layer) -> dict[str, Array]:
    """The weights that the layer holds itself, rather than reads from an input."""
    names = _WEIGHT_NAMES.get(layer.kind, ())
    arrays = {name: _array(getattr(editor.properties(layer), name)) for name in names}
    return {name: array for name, array in arrays.items() if array.size}


def _array(weights: Any) -> Array:
    array: Array = weights if isinstance(weights, np.ndarray) else weights.numpy()
    return array


def _fits_half(array: Array, may_vanish: bool = False) -> bool:
    """Whether no value overflows, and the array as a whole (an epsilon, say) keeps its digits."""
    largest = max(array.max(initial=0), -array.min(initial=0))
    return bool(largest <= _HALF.max and (largest >= _HALF.tiny or largest == 0 or may_vanish))
