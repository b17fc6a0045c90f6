"""Reading a live network, and editing it in ways that can be taken back."""

from __future__ import annotations

import contextlib
import os
import re
import warnings
from dataclasses import dataclass
from typing import Any, Callable, Sequence

from trtcompat.backends.library import Library
from trtcompat.builder.typing_mode import is_strongly_typed
from trtcompat.dtypes import Array

# `get_layer` returns a plain ILayer; these classes have the properties that the passes read.
_LAYER_CLASSES = {
    "ACTIVATION": "IActivationLayer",
    "ATTENTION_INPUT": "IAttentionInputLayer",
    "CONSTANT": "IConstantLayer",
    "CONVOLUTION": "IConvolutionLayer",
    "DECONVOLUTION": "IDeconvolutionLayer",
    "EINSUM": "IEinsumLayer",
    "ELEMENTWISE": "IElementWiseLayer",
    "GRID_SAMPLE": "IGridSampleLayer",
    "LOOP_OUTPUT": "ILoopOutputLayer",
    "MATRIX_MULTIPLY": "IMatrixMultiplyLayer",
    "POOLING": "IPoolingLayer",
    "RESIZE": "IResizeLayer",
    "SCALE": "IScaleLayer",
    "SHUFFLE": "IShuffleLayer",
    "UNARY": "IUnaryLayer",
}


@dataclass(frozen=True, eq=False)
class Layer:
    """A layer and its tensors as they were when read. An absent optional input is None."""

    native: Any
    kind: str
    name: str
    inputs: tuple[Any, ...]
    outputs: tuple[Any, ...]


class NetworkEditor(contextlib.ExitStack):
    """Undoes its edits on exit, so that one network can be built in several precisions.

    TensorRT cannot remove a layer: the added casts stay behind, unused.
    """

    def __init__(self, library: Library, network: Any) -> None:
        super().__init__()
        self.library = library
        self.unpatched = library.unpatched
        self.types = library.trt.DataType
        self.network = library.unpatched(network)
        self._native_network = network
        self.strongly_typed = is_strongly_typed(library, network)
        self.borrowed_arrays: list[Array] = []
        """TensorRT keeps only the address of weights."""

    def layers(self) -> list[Layer]:
        return [self._read(self.network.get_layer(i)) for i in range(self.network.num_layers)]

    def _read(self, native: Any) -> Layer:
        unpatched = self.unpatched(native)
        inputs = tuple(unpatched.get_input(index) for index in range(unpatched.num_inputs))
        outputs = tuple(unpatched.get_output(index) for index in range(unpatched.num_outputs))
        return Layer(native, unpatched.type.name, unpatched.name, inputs, outputs)

    def inputs(self) -> list[Any]:
        return [self.network.get_input(index) for index in range(self.network.num_inputs)]

    def outputs(self) -> list[Any]:
        """Without those that are marked only for shapes, which cannot be marked again."""
        tensors = map(self.network.get_output, range(self.network.num_outputs))
        return [tensor for tensor in tensors if self.unpatched(tensor).is_execution_tensor]

    def properties(self, layer: Layer) -> Any:
        """The layer with the properties of its kind, such as `kernel`."""
        cls = getattr(self.library.trt, _LAYER_CLASSES[layer.kind])
        if not isinstance(layer.native, cls):
            layer.native.__class__ = cls
        return self.unpatched(layer.native)

    def build(self, config: Any) -> Any:
        """The plan of the network as it is now, or None."""
        builder = self.unpatched(self.network.builder)
        return builder.build_serialized_network(self._native_network, config)

    def cast(self, tensor: Any, dtype: Any) -> Any:
        return self.unpatched(self.network.add_cast(tensor, dtype)).get_output(0)

    def set_input(self, layer: Layer, index: int, tensor: Any) -> None:
        unpatched = self.unpatched(layer.native)
        self.callback(unpatched.set_input, index, unpatched.get_input(index))
        unpatched.set_input(index, tensor)

    def constant(self, values: Array, name: str | None = None) -> Any:
        self.borrowed_arrays.append(values)
        layer = self.unpatched(self.network.add_constant(values.shape, values))
        if name is not None:
            self.assign(layer, "name", name)
        return layer.get_output(0)

    def set_weights(self, layer: Layer, name: str, bits: Array, dtype: Any) -> None:
        """By address, since NumPy has no bfloat16."""
        self.borrowed_arrays.append(bits)
        weights = self.library.trt.Weights(dtype, bits.ctypes.data, bits.size)
        self.assign(self.properties(layer), name, weights)

    def constrain(self, layer: Layer, dtype: Any) -> None:
        """Ask a weakly typed TensorRT to compute the layer, and keep its result, in that type."""
        unpatched = self.unpatched(layer.native)
        _set_quietly(unpatched, "precision", dtype)
        _quietly(unpatched.set_output_type, 0, dtype)
        self.callback(_quietly, unpatched.reset_precision)
        self.callback(_quietly, unpatched.reset_output_type, 0)

    def get_flag(self, config: Any, name: str) -> bool:
        """False if this TensorRT has no such builder flag."""
        flags = self.library.trt.BuilderFlag
        exists = self.library.has(f"BuilderFlag.{name}")
        return exists and bool(self.unpatched(config).get_flag(getattr(flags, name)))

    def set_flag(self, config: Any, name: str, on: bool = True) -> None:
        if self.get_flag(config, name) != on:
            unpatched, flag = self.unpatched(config), getattr(self.library.trt.BuilderFlag, name)
            (unpatched.set_flag if on else unpatched.clear_flag)(flag)
            self.callback(unpatched.clear_flag if on else unpatched.set_flag, flag)

    def assign(self, view: Any, name: str, value: Any) -> None:
        before = getattr(view, name)
        _set_quietly(view, name, value)
        self.callback(_set_quietly, view, name, before)

    def set_outputs(self, tensors: Sequence[Any]) -> None:
        self.callback(self._mark_only, self.outputs())
        self._mark_only(tensors)

    def _mark_only(self, tensors: Sequence[Any]) -> None:
        for tensor in self.outputs():
            self.network.unmark_output(tensor)
        for tensor in tensors:
            self.network.mark_output(tensor)

    def pass_name(self, giver: Any, taker: Any) -> None:
        name = self.unpatched(giver).name
        self.assign(self.unpatched(giver), "name", spare_name(name))
        self.assign(self.unpatched(taker), "name", name)


def _set_quietly(view: Any, name: str, value: Any) -> None:
    _quietly(setattr, view, name, value)


def _quietly(function: Callable[..., object], *arguments: Any) -> None:
    with warnings.catch_warnings():
        # Weak typing is deprecated, which the user can do nothing about.
        warnings.simplefilter("ignore", DeprecationWarning)
        function(*arguments)


def has_layer(library: Library, network: Any, *kinds: str) -> bool:
    unpatched = library.unpatched(network)
    layers = (
        library.unpatched(unpatched.get_layer(index)) for index in range(unpatched.num_layers)
    )
    return any(layer.type.name in kinds for layer in layers)


def spare_name(name: str) -> str:
    """A name for a tensor that gives its own away."""
    return f"{name} (replaced {os.urandom(4).hex()})"


def original_name(name: str) -> str:
    """What a layer or a tensor was called before it gave its name away."""
    return re.sub(r"( \(replaced \w{8}\))+$", "", name)


def readers(layers: Sequence[Layer], tensor: Any) -> list[tuple[Layer, int]]:
    """Each layer that reads the tensor, with the index of that input."""
    return [
        (layer, index)
        for layer in layers
        for index, source in enumerate(layer.inputs)
        if source is tensor
    ]
