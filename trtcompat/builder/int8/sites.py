"""Where INT8 goes in a network: products with constant weights, and true residuals."""

from __future__ import annotations

import collections
import re
from typing import Any, Collection, NamedTuple

from trtcompat.builder.convolutions import as_array, held_kernel
from trtcompat.builder.editor import Layer, NetworkEditor
from trtcompat.builder.flow import inner_tensors, live_layers, varying_tensors
from trtcompat.builder.half_roles import Roles
from trtcompat.builder.int8.transformers import transformer_layers
from trtcompat.dtypes import Array

_CHANNEL_AXES = {"CONVOLUTION": 0, "DECONVOLUTION": 1}
_RESHAPING = {"CAST", "IDENTITY", "SHUFFLE", "SQUEEZE", "UNSQUEEZE"}
_POINTWISE = {"ACTIVATION", "ELEMENTWISE", "PARAMETRIC_RELU", "SCALE"}
_POOLING = {"POOLING", "REDUCE"}
# After these layers a rounding error is as small, beside the range, as before them.
_CARRYING = _RESHAPING | _POOLING | {"ACTIVATION", "CONCATENATION", "PADDING", "RESIZE", "SCALE"}
# Numbered by TensorRT, so that in another version the same name is another tensor's.
_GENERATED_NAME = re.compile(r"\(Unnamed Layer\* |ONNXTRT_")


class Read(NamedTuple):
    """One input of one layer."""

    layer: Layer
    slot: int

    @property
    def tensor(self) -> Any:
        return self.layer.inputs[self.slot]


class Product(NamedTuple):
    """A convolution or a matrix product of data and constant weights."""

    data: Read
    weights: Array
    channel_axis: int
    """The axis of the weights that has an entry for each channel of the result."""
    weights_tensor: Any
    """None if the layer holds its weights."""


class Sites:
    """Read before any edit, since each edit makes TensorRT infer the types again."""

    def __init__(self, editor: NetworkEditor) -> None:
        self._editor = editor
        self.layers = live_layers(editor)
        roles = Roles(editor, self.layers)
        self._producers = roles.producers
        self.readers: dict[Any, list[Read]] = collections.defaultdict(list)
        for layer in self.layers:
            for slot, tensor in enumerate(layer.inputs):
                self.readers[tensor].append(Read(layer, slot))
        self._data = varying_tensors(editor.inputs(), self.layers) - inner_tensors(self.layers)
        products = {p.data.layer: p for p in filter(None, map(self._product, self.layers))}
        spared = transformer_layers(editor, self.layers, set(products)) | roles.delicate
        self.spared = [layer for layer in products if layer in spared]
        """The products that INT8 would spoil."""
        self.products = [products[layer] for layer in products if layer not in spared]

    def names(self, tensor: Any) -> list[str]:
        """The names that its scale may have, since a cache leaves out what is only reshaped."""
        names = [self._editor.unpatched(tensor).name]
        while (layer := self._producers.get(tensor)) and layer.kind in _RESHAPING | {"DEQUANTIZE"}:
            tensor = layer.inputs[0]
            view = self._editor.unpatched(tensor)
            if layer.kind == "CAST" and not self._is_float(tensor) and not view.is_network_input:
                break
            names.append(view.name)
        return sorted(names, key=lambda name: bool(_GENERATED_NAME.match(name)))

    def _is_float(self, tensor: Any) -> bool:
        """A weakly typed TensorRT quantizes only FP32."""
        name = self._editor.unpatched(tensor).dtype.name
        return bool(name == "FLOAT" or (name == "HALF" and self._editor.strongly_typed))

    def _product(self, layer: Layer) -> Product | None:
        if layer.kind not in (*_CHANNEL_AXES, "MATRIX_MULTIPLY"):
            return None
        slots = [slot for slot, tensor in enumerate(layer.inputs[:2]) if tensor in self._data]
        if len(slots) != 1 or layer.outputs[0] not in self._data:
            return None
        data = Read(layer, slots[0])
        weights = None if layer.kind == "MATRIX_MULTIPLY" else held_kernel(self._editor, layer)
        tensor = layer.inputs[1 - data.slot] if weights is None else None
        if weights is None:
            weights = self._constant(tensor)
        if weights is None or weights.ndim < 2 or not weights.size:
            return None
        axis = self._channel_axis(data, weights.ndim)
        usable = axis is not None and weights.dtype.kind == "f" and self._is_float(data.tensor)
        return Product(data, weights, axis or 0, tensor) if usable else None

    def _channel_axis(self, data: Read, rank: int) -> int | None:
        properties = self._editor.properties(data.layer)
        if data.layer.kind != "MATRIX_MULTIPLY":
            # The groups of a deconvolution share each entry of that axis.
            shared = data.layer.kind == "DECONVOLUTION" and properties.num_groups > 1
            return None if shared or data.slot else _CHANNEL_AXES[data.layer.kind]
        operations = properties.op0.name, properties.op1.name
        if "VECTOR" in operations:
            return None
        in_rows = (data.slot == 1) != (operations[1 - data.slot] == "TRANSPOSE")
        return rank - 2 if in_rows else rank - 1

    def _constant(self, tensor: Any) -> Array | None:
        layer = self._producers.get(tensor)
        if layer is None or layer.kind not in _RESHAPING | {"CONSTANT"}:
            return None
        shape = self._editor.unpatched(tensor).shape
        if shape.__len__() < 0 or -1 in tuple(shape):
            return None
        if layer.kind == "CONSTANT":
            floats = self._is_float(tensor) or self._editor.unpatched(tensor).dtype.name == "HALF"
            return (
                as_array(self._editor.properties(layer).weights).reshape(shape) if floats else None
            )
        values = self._constant(layer.inputs[0])
        if values is None or layer.kind != "SHUFFLE":
            return None if values is None else values.reshape(shape)
        properties = self._editor.properties(layer)
        first, second = (
            list(properties.first_transpose),
            list(properties.second_transpose)[: len(shape)],
        )
        between = [shape[second.index(axis)] for axis in range(len(shape))]
        return values.transpose(first[: values.ndim]).reshape(between).transpose(second)

    def shortcuts(self, products: Collection[Product]) -> list[Read]:
        """With its shortcut in INT8, a residual sum fuses into the convolution before it.

        That costs no accuracy only if the shortcut comes from where the branch starts, and all
        that reads the sum rounds it to INT8 anyway.
        """
        rounding = {product.data for product in products}
        residuals = _Residuals(self.layers, self._data, products)
        rounded: set[Any] = set()
        outputs, found = set(self._editor.outputs()), []
        for layer in reversed(self.layers):
            for tensor in layer.outputs:
                reads = [read for read in self.readers[tensor] if read.layer.kind != "SHAPE"]
                if tensor not in outputs and all(
                    read in rounding
                    or (read.layer.kind in _CARRYING and rounded.issuperset(read.layer.outputs))
                    for read in reads
                ):
                    rounded.add(tensor)
            if self._is_plain_sum(layer) and layer.outputs[0] in rounded:
                read = residuals.shortcut_of(layer)
                if read is not None:
                    rounding.add(read)
                    found.append(read)
        return found[::-1]

    def _is_plain_sum(self, layer: Layer) -> bool:
        if layer.kind != "ELEMENTWISE" or self._editor.properties(layer).op.name != "SUM":
            return False
        shapes = {str(self._editor.unpatched(tensor).shape) for tensor in layer.inputs}
        return len(layer.inputs) == 2 and len(shapes) == 1 and self._data.issuperset(layer.inputs)


class _Residuals:
    """Tells a sum x + f(x), or g(x) + f(x) with a convolution g, from any other."""

    def __init__(self, layers: list[Layer], data: set[Any], products: Collection[Product]) -> None:
        starts = {
            p.data.layer: p.data.tensor for p in products if p.data.layer.kind in _CHANNEL_AXES
        }
        self._bits = {tensor: 1 << number for number, tensor in enumerate(data)}
        self._ancestors: dict[Any, int] = collections.defaultdict(int)
        self._convolved_from: dict[Any, Any] = {}
        """For a quantized convolution's result, and what fuses into that, its input."""
        pooled_from: dict[Any, Any] = {}
        for layer in layers:
            sources = [t for t in layer.inputs if t in data and layer.kind != "SHAPE"]
            origins = {self._convolved_from.get(tensor) for tensor in sources}
            for result in layer.outputs:
                for tensor in sources:
                    self._ancestors[result] |= self._ancestors[tensor] | self._bits[tensor]
                if layer in starts:
                    self._convolved_from[result] = pooled_from.get(starts[layer], starts[layer])
                elif layer.kind in _POINTWISE | _RESHAPING and len(origins) == 1:
                    self._convolved_from[result] = next(iter(origins))
                if layer.kind in _POOLING | _RESHAPING and sources:
                    pooled_from[result] = pooled_from.get(sources[0], sources[0])

    def shortcut_of(self, layer: Layer) -> Read | None:
        for projected in (False, True):
            for slot in (1, 0):
                shortcut, branch = layer.inputs[slot], layer.inputs[1 - slot]
                fork = self._convolved_from.get(shortcut) if projected else shortcut
                is_convolved = self._convolved_from.get(branch) is not None
                if is_convolved and self._ancestors[branch] & self._bits.get(fork, 0):
                    return Read(layer, slot)
        return None
