"""Convolutions that read their weights from tensors, in place of ones that hold them.

A layer cannot give up its kernel, and a connected input cannot be taken away again. So an edit
that must be undone adds a twin, and leaves the layer itself unused.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from trtcompat.builder.editor import Layer, NetworkEditor, spare_name
from trtcompat.dtypes import Array

_ADDERS = {"CONVOLUTION": "add_convolution_nd", "DECONVOLUTION": "add_deconvolution_nd"}
_SETTINGS = (
    "num_groups",
    "stride_nd",
    "dilation_nd",
    "padding_mode",
    "pre_padding",
    "post_padding",
)


def held_kernel(editor: NetworkEditor, layer: Layer) -> Array | None:
    """In the shape that a tensor of weights has; None if the layer reads such a tensor already."""
    properties = editor.properties(layer)
    kernel = as_array(properties.kernel)
    if not kernel.size:
        return None
    window, maps = tuple(properties.kernel_size_nd), properties.num_output_maps
    if layer.kind == "CONVOLUTION":
        return kernel.reshape(maps, kernel.size // (maps * math.prod(window)), *window)
    return kernel.reshape(-1, maps // properties.num_groups, *window)


def add_twin(
    editor: NetworkEditor, layer: Layer, data: Any, kernel: Any, bias: Any | None = None
) -> Any:
    """The result of a layer like this one, with its names, that reads these tensors.

    Without `bias` it holds the layer's own. The caller connects the result to its readers.
    """
    properties, nothing = editor.properties(layer), editor.library.trt.Weights()
    held_bias = properties.bias if bias is None and as_array(properties.bias).size else nothing
    add = getattr(editor.network, _ADDERS[layer.kind])
    twin = editor.unpatched(
        add(data, properties.num_output_maps, properties.kernel_size_nd, nothing, held_bias)
    )
    twin.set_input(1, kernel)
    for tensor in layer.inputs[2:] if bias is None else [bias]:
        twin.set_input(2, tensor)
    for setting in _SETTINGS:
        setattr(twin, setting, getattr(properties, setting))
    pass_names(editor, layer, twin, twin.get_output(0))
    return twin.get_output(0)


def is_fully_connected(editor: NetworkEditor, layer: Layer) -> bool:
    """Whether a convolution takes one pixel to one pixel, as the shim's fully connected ones do."""
    properties = editor.properties(layer)
    ends = (editor.unpatched(tensor).shape for tensor in (layer.inputs[0], layer.outputs[0]))
    is_plain = layer.kind == "CONVOLUTION" and properties.num_groups == 1 and len(layer.inputs) == 1
    sizes = [tuple(properties.kernel_size_nd), *(tuple(shape)[-2:] for shape in ends)]
    return is_plain and sizes == [(1, 1)] * 3


def add_product_twin(editor: NetworkEditor, layer: Layer, rows: Any, kernel: Any, rank: int) -> Any:
    """As `add_twin`, for a fully connected layer: `rows` (..., C) times `kernel` (..., K, C)."""
    operations, network = editor.library.trt.MatrixOperation, editor.network
    twin = editor.unpatched(
        network.add_matrix_multiply(rows, operations.NONE, kernel, operations.TRANSPOSE)
    )
    result, bias = twin.get_output(0), as_array(editor.properties(layer).bias)
    if bias.size:
        summand = editor.constant(bias.reshape(*[1] * (rank - 1), -1))
        add = editor.library.trt.ElementWiseOperation.SUM
        result = editor.unpatched(network.add_elementwise(result, summand, add)).get_output(0)
    result = reshaped(editor, result, (*[0] * rank, 1, 1))
    pass_names(editor, layer, twin, result)
    return result


def reshaped(editor: NetworkEditor, tensor: Any, dims: tuple[int, ...]) -> Any:
    shuffle = editor.unpatched(editor.network.add_shuffle(tensor))
    shuffle.reshape_dims = dims
    return shuffle.get_output(0)


def pass_names(editor: NetworkEditor, layer: Layer, twin: Any, result: Any) -> None:
    """The twin and its result take the names of the layer and of its output."""
    editor.pass_name(layer.outputs[0], result)
    editor.assign(editor.unpatched(layer.native), "name", spare_name(layer.name))
    editor.assign(twin, "name", layer.name)


def as_array(weights: Any) -> Array:
    array: Array = weights if isinstance(weights, np.ndarray) else weights.numpy()
    return array
