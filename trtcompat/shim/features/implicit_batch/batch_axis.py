"""Implicit batch, on a TensorRT that has only explicit batch.

Every tensor gets an axis 0 that the script does not see. Its length is -1 where the tensor
depends on an input, and 1 where it comes from constants alone, which most layers then broadcast.
This module adapts new layers; `properties` shifts what the script reads and assigns.
"""

from __future__ import annotations

from typing import Any, Sequence

import numpy as np

from trtcompat.backends.native import Layer, Member, Tensor
from trtcompat.dtypes import numpy_dtype
from trtcompat.errors import BuildError
from trtcompat.shim.records import LayerRecord, NetworkRecord

_EXPLICIT_CURE = (
    "Create the network with the flag EXPLICIT_BATCH or, if the script is for a TensorRT without "
    "implicit batch, run it with --written-for 10."
)

#: The methods that implicit batch allowed, each with the properties that its arguments set.
_METHODS: dict[str, tuple[str, ...]] = {
    "add_activation": (),
    "add_cast": (),
    "add_concatenation": (),
    "add_constant": ("shape",),
    "add_convolution_nd": (),
    "add_deconvolution_nd": (),
    "add_elementwise": (),
    "add_gather": ("axis", "num_elementwise_dims"),
    "add_gather_v2": ("axis", "num_elementwise_dims"),
    "add_identity": (),
    "add_input": (),
    "add_lrn": (),
    "add_matrix_multiply": (),
    "add_padding_nd": (),
    "add_parametric_relu": (),
    "add_plugin_v2": (),
    "add_pooling_nd": (),
    "add_ragged_softmax": (),
    "add_reduce": ("axes",),
    "add_resize": (),
    "add_scale": (),
    "add_scale_nd": ("channel_axis",),
    "add_select": (),
    "add_shuffle": (),
    "add_slice": ("start", "stride", "shape"),
    "add_softmax": (),
    "add_topk": ("axes",),
    "add_unary": (),
}
_DEFAULT_AXES = {"add_concatenation": "axis", "add_scale": "channel_axis", "add_softmax": "axes"}
_NOT_BROADCASTING = frozenset({"CONCATENATION", "PLUGIN_V2", "RAGGED_SOFTMAX"})
#: Their further inputs hold shapes or weights, which must not have a batch axis.
_ONE_INPUT = frozenset({"CONVOLUTION", "DECONVOLUTION", "RESIZE", "SHUFFLE", "SLICE", "TOPK"})


def arguments_for(
    method: str, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> tuple[tuple[object, ...], dict[str, object]]:
    """The arguments for a method of the network. Raises for what implicit batch did not allow."""
    if method not in _METHODS:
        raise BuildError(f"{method} needs a network with explicit batch. {_EXPLICIT_CURE}")
    if method == "add_input":
        return _input_arguments(*args, **kwargs), {}
    if method == "add_gather_v2" and _gather_mode(*args, **kwargs) != "DEFAULT":
        raise BuildError(f"This mode of gathering needs explicit batch. {_EXPLICIT_CURE}")
    return args, kwargs


def _gather_mode(input: Tensor, indices: Tensor, mode: Member) -> str:
    return mode.name


def _input_arguments(name: str, dtype: Member, shape: Sequence[int]) -> tuple[object, ...]:
    if -1 in tuple(shape):
        raise BuildError(f"The dynamic shape of {name!r} needs explicit batch. {_EXPLICIT_CURE}")
    return name, dtype, (-1, *shape)


def check_input(layer: LayerRecord, slot: int) -> None:
    if slot > 0 and layer.unpatched.type.name in _ONE_INPUT:
        raise BuildError(
            f"Input {slot} of {layer.unpatched.name!r} needs explicit batch. {_EXPLICIT_CURE}"
        )


def shift(record: LayerRecord, layer: Layer, method: str) -> None:
    """Move a new layer's settings past the batch axis."""
    unpatched = record.net.library.unpatched(layer)
    for name in _METHODS[method]:
        setattr(layer, name, getattr(unpatched, name))
    if method in _DEFAULT_AXES:
        # The third axis from the end, but never the batch.
        axis = max(len(record.net.shape_of(record.input(0))) - 3, 1)
        setattr(unpatched, _DEFAULT_AXES[method], 1 << axis if method == "add_softmax" else axis)


def repeated_for(layer: LayerRecord, tensor: Tensor) -> Tensor:
    """The tensor, repeated if it is a constant and the layer does not broadcast it."""
    return repeated(layer.net, tensor) if layer.unpatched.type.name in _NOT_BROADCASTING else tensor


def repeated(net: NetworkRecord, tensor: Tensor) -> Tensor:
    """The tensor for each item of the batch. One that depends on an input is that already."""
    batch, *item = net.shape_of(tensor)
    if batch == -1 or not net.unpatched.num_inputs:
        return tensor
    rank = len(item) + 1
    repeat = net.add_helper("add_slice", tensor, [0] * rank, [1, *item], [0] + [1] * len(item))
    repeat.set_input(2, batch_and(net, net.unpatched.get_input(0), item))
    return repeat.get_output(0)


def batch_and(net: NetworkRecord, tensor: Tensor, item: Sequence[int]) -> Tensor:
    """A shape tensor that holds the batch size of `tensor`, and then `item`."""
    shape = net.add_helper("add_shape", tensor).get_output(0)
    batch = net.add_helper("add_slice", shape, (0,), (1,), (1,)).get_output(0)
    if not len(item):
        return batch
    sizes = np.array(tuple(item), numpy_dtype(net.library.unpatched(shape).dtype))
    rest = net.add_helper("add_constant", sizes.shape, sizes).get_output(0)
    return net.add_helper("add_concatenation", [batch, rest]).get_output(0)
