"""What a network's FP32 tensors stand for, judged by where they come from and where they go.

Learned features bear rounding. Positions, ids, angles and coordinates do not.
"""

from __future__ import annotations

from typing import Any, Callable, Iterable

import numpy as np

from trtcompat.builder.convolutions import as_array
from trtcompat.builder.editor import Layer, NetworkEditor
from trtcompat.builder.half_formats import finite_peak
from trtcompat.dtypes import Array

PRODUCTS = frozenset({"MATRIX_MULTIPLY", "EINSUM"})
HEAVY = PRODUCTS | {"ATTENTION_INPUT", "CONVOLUTION", "DECONVOLUTION"}
REARRANGING = frozenset({"CONCATENATION", "IDENTITY", "SHUFFLE", "SLICE", "SQUEEZE", "UNSQUEEZE"})

_COPYING = REARRANGING | {"CAST", "CONDITIONAL_INPUT", "GATHER"}
_ARITHMETIC = _COPYING | {"CUMULATIVE", "ELEMENTWISE", "SCALE", "SELECT"}
_PLUGINS = frozenset({"PLUGIN", "PLUGIN_V2", "PLUGIN_V3"})
_INTEGERS = ("INT32", "INT64")
# A small error in the argument of these is a large one in the result.
_MAGNIFYING = frozenset({"CEIL", "COS", "FLOOR", "FLOOR_DIV", "LOG", "ROUND", "SIN", "TAN"})
# A constant this large, such as a stride or an image's width, turns a fraction into pixels.
_PIXELS = 8
# Points have at most this many coordinates.
_COORDINATES = 4


class Roles:
    """Takes the layers in flow order."""

    def __init__(self, editor: NetworkEditor, layers: list[Layer]) -> None:
        self._editor = editor
        self.producers = {tensor: layer for layer in layers for tensor in layer.outputs}
        tensors = [*editor.inputs(), *self.producers]
        self.types: dict[Any, str] = {
            tensor: editor.unpatched(tensor).dtype.name for tensor in tensors
        }
        self.constants: dict[Any, list[Array]] = {}
        """The arrays that each constant tensor is made of, or each look-up chooses from."""
        self.dequantized: set[Any] = set()
        self.waves: set[Any] = set()
        """Sines and cosines, which bear rounding although their angles do not."""
        self._counts: set[Any] = set()
        self._factors: set[Any] = set()
        self._pixels: set[Any] = set()
        for layer in layers:
            self._trace_origin(layer)

        exact = self._upstream(map(self._needs_exactly, layers), self._passes_error_on)
        self.delicate = exact | {layer for layer in layers if self._is_geometry(layer)}
        """The layers whose results would be spoiled by rounding."""
        heavy = [layer for layer in layers if layer.kind in HEAVY and layer not in self.delicate]
        self.body = self._upstream(
            (layer.inputs for layer in heavy), lambda layer: layer.kind not in _PLUGINS
        )
        """The layers that feed a convolution or a product. The others decode the result."""

    def data_inputs(self, layer: Layer) -> dict[int, Any]:
        """The FP32 inputs that the layer computes with, by index."""
        inputs = {"RESIZE": layer.inputs[:1], "SHAPE": ()}.get(layer.kind, layer.inputs)
        return {index: t for index, t in enumerate(inputs) if self.types.get(t) == "FLOAT"}

    def operation(self, layer: Layer) -> str:
        if layer.kind in ("ELEMENTWISE", "UNARY"):
            return str(self._editor.properties(layer).op.name)
        return layer.kind

    def _trace_origin(self, layer: Layer) -> None:
        results = [tensor for tensor in layer.outputs if self.types[tensor] == "FLOAT"]
        if not results:
            return
        sources = list(self.data_inputs(layer).values())
        variables = [tensor for tensor in sources if tensor not in self.constants]
        arrays = [array for tensor in sources for array in self.constants.get(tensor, ())]
        if self._makes_wave(layer, variables, arrays):
            self.waves.update(results)
        if layer.kind == "CONSTANT":
            self.constants[results[0]] = [as_array(self._editor.properties(layer).weights)]
        elif layer.kind == "DEQUANTIZE":
            self.dequantized.update(results)
        elif self._makes_factor(layer, sources):
            self._factors.update(results)
            self.constants[results[0]] = []
        elif layer.kind in _COPYING and sources and not variables:
            self.constants.update(dict.fromkeys(results, arrays))
        elif layer.kind in REARRANGING | {"CAST"} and self.dequantized.intersection(sources):
            self.dequantized.update(results)
        elif layer.kind == "FILL" or (
            layer.kind == "CAST" and self.types[layer.inputs[0]] in _INTEGERS
        ):
            self._counts.update(results)
        elif layer.kind in _ARITHMETIC and variables:
            if self._counts.issuperset(variables):
                self._counts.update(results)
            scales = layer.kind == "ELEMENTWISE" and any(finite_peak(a) >= _PIXELS for a in arrays)
            if scales or self._pixels.intersection(variables):
                self._pixels.update(results)

    def _makes_wave(self, layer: Layer, variables: list[Any], constants: list[Array]) -> bool:
        operation = self.operation(layer)
        if operation in _COPYING | {"PROD"} and variables and self.waves.issuperset(variables):
            return all(0.5 <= finite_peak(array) <= 2 for array in constants)
        return operation in ("COS", "SIN")

    def _makes_factor(self, layer: Layer, sources: list[Any]) -> bool:
        """A number such as attention's 1 / sqrt(width), which is as good as a small constant."""
        operation = self.operation(layer)
        if operation == "SQRT" and sources[0] in self._counts:
            return all(length == 1 for length in self._shape(sources[0]))
        if operation not in REARRANGING | {"CAST", "DIV", "RECIP", "SQRT"}:
            return False
        others = [self.constants.get(tensor) for tensor in sources if tensor not in self._factors]
        ones = all(arrays and all(np.all(a == 1) for a in arrays) for arrays in others)
        return ones and len(others) < len(sources)

    def _needs_exactly(self, layer: Layer) -> Iterable[Any]:
        """The inputs that the layer takes as angles, indices or positions, or takes the log of."""
        if layer.kind == "GRID_SAMPLE":
            return layer.inputs[1:]
        to_integer = layer.kind == "CAST" and self.types[layer.outputs[0]] in _INTEGERS
        return layer.inputs if to_integer or self.operation(layer) in _MAGNIFYING else ()

    def _passes_error_on(self, layer: Layer) -> bool:
        return self.operation(layer) not in HEAVY | _PLUGINS | {"EXP", "NORMALIZATION", "SOFTMAX"}

    def _upstream(
        self, starts: Iterable[Iterable[Any]], crosses: Callable[[Layer], bool]
    ) -> set[Layer]:
        """The layers that FP32 data reaches these tensors from, up to those not to be crossed."""
        found: set[Layer] = set()
        pending = [tensor for tensors in starts for tensor in tensors]
        while pending:
            tensor = pending.pop()
            layer = self.producers.get(tensor)
            if layer is not None and layer not in found and self.types[tensor] == "FLOAT":
                found.add(layer)
                if crosses(layer):
                    pending.extend(layer.inputs)
        return found

    def _is_geometry(self, layer: Layer) -> bool:
        """A product of positions or of points, rather than of features."""
        if layer.kind not in PRODUCTS:
            return False
        if self._counts.intersection(layer.inputs):
            return True
        if layer.kind != "MATRIX_MULTIPLY" or not 0 < self._summed_length(layer) <= _COORDINATES:
            return False
        arrays = [array for tensor in layer.inputs for array in self.constants.get(tensor, ())]
        return bool(
            self._summed_length(layer) == 1
            or not arrays
            or self._pixels.intersection(layer.inputs)
            or any(map(_holds_translation, arrays))
        )

    def _summed_length(self, product: Layer) -> int:
        """How many terms make each value of a matrix product; -1 if that varies."""
        left, result = self._shape(product.inputs[0]), self._shape(product.outputs[0])
        transposed = len(left) == len(result) > 1 and left[-2] != result[-2]
        return left[-2] if transposed else left[-1]

    def _shape(self, tensor: Any) -> tuple[int, ...]:
        try:
            return tuple(self._editor.unpatched(tensor).shape)
        except (TypeError, ValueError):  # the rank is not known yet
            return (-1,)


def _holds_translation(matrix: Array) -> bool:
    """As an affine or a camera's matrix does: pixels beside factors."""
    sizes = np.abs(matrix[matrix != 0])
    return bool(sizes.size and sizes.min() <= 2 and sizes.max() >= 2 * _PIXELS)
