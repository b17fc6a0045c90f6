"""What the edits share."""

from __future__ import annotations

from typing import Callable, Mapping

import numpy as np

from trtcompat.backends import native
from trtcompat.builder.convolutions import pass_names
from trtcompat.builder.editor import Layer, NetworkEditor
from trtcompat.builder.flow import live_layers
from trtcompat.builder.io_types import replace_outputs
from trtcompat.builder.stock_plugins.layer_ops import LayerOps
from trtcompat.builder.stock_plugins.ops import Value
from trtcompat.dtypes import Array

Edit = Callable[["Mender", Layer], None]

#: They keep each value of a constant, or its nearest in another type.
_COPYING = ("CAST", "IDENTITY", "SHUFFLE", "UNSQUEEZE")


class Mender:
    def __init__(self, editor: NetworkEditor) -> None:
        self.editor = editor
        self.trt = editor.library.trt
        self.layers = live_layers(editor)
        self.ops = LayerOps(editor.library, editor.network)
        self.producers = {tensor: layer for layer in self.layers for tensor in layer.outputs}
        self._twins: dict[native.Tensor, native.Tensor] = {}
        self.ops.weights = editor.borrowed_arrays

    def apply(self, edits: Mapping[str, Edit]) -> None:
        """Give each layer to the edit for its kind."""
        for layer in self.layers:
            if layer.kind in edits:
                edits[layer.kind](self, layer)
        if self._twins:
            self._connect_twins()

    def replace(self, layer: Layer, twin: native.Layer, result: Value) -> None:
        """The twin takes the layer's name, and the result its output's name and readers."""
        pass_names(self.editor, layer, self.editor.unpatched(twin), result.handle)
        self._twins[layer.outputs[0]] = result.handle

    def _connect_twins(self) -> None:
        for layer in self.editor.layers():
            for slot, tensor in enumerate(layer.inputs):
                if tensor in self._twins:
                    self.editor.set_input(layer, slot, self._twins[tensor])
        replace_outputs(self.editor, self._twins)
        self._twins.clear()

    def settings(self, layer: Layer) -> native.Layer:
        view: native.Layer = self.editor.properties(layer)
        return view

    def assign(self, layer: Layer, **settings: object) -> None:
        for name, value in settings.items():
            if isinstance(value, np.ndarray):
                self.editor.borrowed_arrays.append(value)
            self.editor.assign(self.settings(layer), name, value)

    def input(self, layer: Layer, slot: int = 0) -> Value:
        return self.ops.value(layer.inputs[slot])

    def result(self, added: native.Layer) -> Value:
        return self.ops.value(self.editor.unpatched(added).get_output(0))

    def shape(self, tensor: native.Tensor) -> tuple[int, ...]:
        return tuple(self.editor.unpatched(tensor).shape)

    def constant_values(self, tensor: native.Tensor) -> Array | None:
        """The values of a constant, in no particular order. None for any other tensor."""
        layer = self.producers.get(tensor)
        while layer is not None and layer.kind in _COPYING:
            layer = self.producers.get(layer.inputs[0])
        if layer is None or layer.kind != "CONSTANT":
            return None
        weights = self.settings(layer).weights
        return weights if isinstance(weights, np.ndarray) else None  # NumPy lacks its type
