"""Choosing the layers of a network that can safely compute in FP16 or BF16.

Convolutions, matrix products and large look-up tables are narrowed. The cheap layers between them
stay narrow for as long as all their data is; mixing with FP32 gives FP32. So whatever comes out
of a reduction, a power or a huge constant (an attention mask) is never narrowed on its way.
"""

from __future__ import annotations

from typing import Any, Mapping

import numpy as np

from trtcompat.builder.convolutions import as_array
from trtcompat.builder.editor import Layer, NetworkEditor, readers
from trtcompat.builder.flow import in_flow_order
from trtcompat.builder.half_formats import BF16, HalfFormat
from trtcompat.builder.half_roles import HEAVY, REARRANGING, Roles
from trtcompat.dtypes import Array

# These lose nothing that their input has not lost already.
_MOVING = REARRANGING | {"GATHER", "PADDING", "POOLING", "RESIZE"}
_FOLLOWING = _MOVING | {
    "ACTIVATION",
    "ELEMENTWISE",
    "NORMALIZATION",
    "PARAMETRIC_RELU",
    "SCALE",
    "SELECT",
    "SOFTMAX",
}
_FUSIBLE = (_FOLLOWING | {"CAST", "UNARY"}) - {"NORMALIZATION", "SOFTMAX"}
_BOUNDED_UNARIES = ("ABS", "ERF", "NEG")
COMPUTING = HEAVY | _FOLLOWING | {"LRN", "REDUCE", "UNARY"}
"""The kinds of layer that can be given a precision."""

_WEIGHT_NAMES = {
    "CONVOLUTION": ("kernel", "bias"),
    "DECONVOLUTION": ("kernel", "bias"),
    "SCALE": ("scale", "shift", "power"),
}
# A smaller table saves nothing, and often holds values that must stay exact, such as anchors.
_LARGE_TABLE = 1 << 14
_NO_BOUND = float(np.finfo(np.float32).max)


class HalfChoice:
    """Made before any edit, since each edit changes the types that TensorRT infers.

    Takes the layers in flow order, and the `trt.DataType` of those that are pinned, by name.
    """

    def __init__(
        self, editor: NetworkEditor, layers: list[Layer], pins: Mapping[str, Any], half: HalfFormat
    ) -> None:
        self._editor = editor
        self._pins = pins
        self._half = half
        self._lacks_deconvolution = half is BF16 and editor.library.can.compiles_at_run_time
        self._roles = roles = Roles(editor, layers)
        self.data_inputs = roles.data_inputs
        heavy = [layer for layer in layers if layer.kind in HEAVY]
        self.was_half = any(roles.types[layer.outputs[0]] == half.member for layer in heavy)
        self.layers: set[Layer] = set()
        self.tensors: set[Any] = set()
        """The outputs of those layers."""
        self.out_of_range: list[Layer] = []
        """The layers that stay FP32 only because their constants are too large or too small."""

        for layer in layers:
            if self._suits_half(layer):
                self._choose(layer)
        for layer in layers:
            if layer.kind == "ITERATOR" and self.data_inputs(layer):
                # A cast between an iterator and its product breaks TensorRT's fused RNNs.
                for step in self._path_to_half_products(layer, layers, REARRANGING) or ():
                    self._choose(step)
        for layer in filter(self._clears_nan, layers):
            # TensorRT-RTX 1.7 fails to fuse an attention with a cast after this, not before.
            if self._path_to_half_products(layer, layers, REARRANGING | {"CAST"}):
                self._choose(layer)
        self.wide_results: set[Any] = set()
        """Of the convolutions and products that stay FP32, and of what may be fused with them."""
        for layer in layers:
            if layer not in self.layers and self._continues_wide_product(layer):
                self.wide_results.update(layer.outputs)

    def _continues_wide_product(self, layer: Layer) -> bool:
        sources = self.data_inputs(layer).values()
        if layer.kind in HEAVY:
            return bool(sources) and self._roles.dequantized.isdisjoint(sources)
        return layer.kind in _FUSIBLE and not self.wide_results.isdisjoint(sources)

    def _choose(self, layer: Layer) -> None:
        self.layers.add(layer)
        self.tensors.update(t for t in layer.outputs if self._roles.types[t] == "FLOAT")

    def _clears_nan(self, layer: Layer) -> bool:
        """From a softmax's result, as torch's export of scaled_dot_product_attention does."""
        if layer.kind != "SELECT" or layer.name in self._pins or layer not in self._roles.body:
            return False
        steps, source = [], self._roles.producers.get(layer.inputs[0])
        while source is not None and source.kind in REARRANGING | {"CAST", "UNARY"}:
            steps.append(self._roles.operation(source))
            source = self._roles.producers.get(source.inputs[0])
        return "ISNAN" in steps and source is not None and source.kind == "SOFTMAX"

    def _path_to_half_products(
        self, start: Layer, layers: list[Layer], carrying: frozenset[str]
    ) -> list[Layer] | None:
        """The layers that carry `start`'s output to narrow products; None if it goes elsewhere."""
        path = [start]
        for reader, _ in readers(layers, start.outputs[0]):
            if reader.kind == "SHAPE" or (reader.kind in HEAVY and reader in self.layers):
                continue
            carries = reader.kind in carrying
            onward = self._path_to_half_products(reader, layers, carrying) if carries else None
            if onward is None:
                return None
            path += onward
        return path

    def _suits_half(self, layer: Layer) -> bool:
        roles, sources = self._roles, list(self.data_inputs(layer).values())
        if layer.kind == "ATTENTION_OUTPUT":  # the second half of one operation
            return self.tensors.issuperset(sources)
        if not sources or layer.kind not in COMPUTING:
            return False
        if roles.dequantized.intersection(sources):  # a cast would break TensorRT's INT8 fusion
            return False
        if layer.kind == "DECONVOLUTION" and self._lacks_deconvolution:
            return False
        if layer.name in self._pins:
            return bool(self._pins[layer.name].name == self._half.member)
        if layer in roles.delicate:
            return False
        if layer.kind == "ATTENTION_INPUT":  # whatever its mask holds
            return True
        wanted = self._starts_half(layer, sources) or self._follows_half(layer, sources)
        return wanted and self._constants_survive(layer, sources)

    def _starts_half(self, layer: Layer, sources: list[Any]) -> bool:
        if layer.kind == "GATHER" and layer in self._roles.body:
            return sum(a.size for a in self._roles.constants.get(sources[0], ())) >= _LARGE_TABLE
        return layer.kind in HEAVY

    def _follows_half(self, layer: Layer, sources: list[Any]) -> bool:
        variables = [t for t in sources if t in self.tensors or t not in self._roles.constants]
        if layer in self._roles.body and self._roles.operation(layer) == "PROD":
            variables = [t for t in variables if t not in self._roles.waves]  # a rotary embedding
        if not variables or not self.tensors.issuperset(variables):
            return False
        if layer not in self._roles.body:  # such as the arithmetic that makes boxes of logits
            return layer.kind in _MOVING and variables == sources
        if layer.kind == "UNARY":
            return self._roles.operation(layer) in _BOUNDED_UNARIES
        return layer.kind in _FOLLOWING and not is_power(self._editor, layer)

    def _constants_survive(self, layer: Layer, sources: list[Any]) -> bool:
        constants = [("input", a) for t in sources for a in self._roles.constants.get(t, ())]
        constants += held_weights(self._editor, layer).items()
        if layer.kind == "ACTIVATION":
            view = self._editor.properties(layer)
            numbers = [number for number in (view.alpha, view.beta) if abs(number) < _NO_BOUND]
            constants += [("attribute", np.array([number], np.float32)) for number in numbers]
        if not all(self._in_range(layer, name, array) for name, array in constants):
            self.out_of_range.append(layer)
            return False
        return all(self._half.keeps_meaning(array) for name, array in constants if name != "bias")

    def _in_range(self, layer: Layer, name: str, array: Array) -> bool:
        """Learned values that only join the features may be tiny. A factor or an epsilon not."""
        is_learned = len(np.unique(array.flat[:64])) > 1
        joins = is_learned and self._roles.operation(layer) in ("CONCATENATION", "SUM")
        return self._half.in_range(array, may_vanish=joins or name == "bias")


def is_power(editor: NetworkEditor, layer: Layer) -> bool:
    if layer.kind == "SCALE":
        return bool(np.any(as_array(editor.properties(layer).power) != 1))
    operation = editor.properties(layer).op.name if layer.kind == "ELEMENTWISE" else None
    return operation == "POW" or (operation == "PROD" and len(set(layer.inputs)) == 1)


def loop_layers(layers: list[Layer]) -> list[Layer]:
    """The layers inside loops, and the products that TensorRT fuses into a loop from before it."""
    inside: set[Any] = set()
    for layer in in_flow_order(layers):
        continues = layer.kind != "LOOP_OUTPUT" and inside.intersection(layer.inputs)
        if continues or layer.kind in ("ITERATOR", "RECURRENCE"):
            inside.update(layer.outputs)
    before = {layer.inputs[0] for layer in layers if layer.kind == "ITERATOR"}
    for layer in reversed(in_flow_order(layers)):
        if layer.kind in REARRANGING | {"ELEMENTWISE"} and before.intersection(layer.outputs):
            before.update(layer.inputs)
    tensors = inside | before
    return [layer for layer in layers if tensors.intersection(layer.outputs)]


def held_weights(editor: NetworkEditor, layer: Layer) -> dict[str, Array]:
    """The weights that the layer holds itself, rather than reads from an input."""
    names = _WEIGHT_NAMES.get(layer.kind, ())
    arrays = {name: as_array(getattr(editor.properties(layer), name)) for name in names}
    return {name: array for name, array in arrays.items() if array.size}
