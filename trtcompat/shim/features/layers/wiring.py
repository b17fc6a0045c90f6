"""Connecting a tensor to a layer, through the helper layers that its old meaning calls for."""

from __future__ import annotations

import math

from trtcompat.backends.native import Tensor
from trtcompat.shim.features.implicit_batch import batch_axis
from trtcompat.shim.features.weak_typing import weak_types
from trtcompat.shim.records import LayerRecord


def connect(layer: LayerRecord, slot: int, tensor: Tensor | None) -> None:
    if tensor is None:  # an optional input
        return
    net = layer.net
    first_helper = net.unpatched.num_layers
    source = weak_types.cast_for(layer, tensor)
    if layer.fully_connected and slot == 0:
        source = _flattened(layer, source)
    if net.implicit:
        source = batch_axis.repeated_for(layer, source)

    layer.detours.pop(slot, None)
    if source is not tensor:
        layer.detours[slot] = first_helper
    if slot >= layer.unpatched.num_inputs or layer.unpatched.get_input(slot) is not source:
        layer.unpatched.set_input(slot, source)


def _flattened(layer: LayerRecord, tensor: Tensor) -> Tensor:
    """(..., C, H, W) as (..., C * H * W, 1, 1)."""
    shape = layer.net.shape_of(tensor)
    if shape[-2:] == (1, 1):
        return tensor
    length = -1 if -1 in shape[-3:] else math.prod(shape[-3:])
    shuffle = layer.net.add_helper("add_shuffle", tensor)
    shuffle.reshape_dims = (*[0] * (len(shape) - 3), length, 1, 1)
    return shuffle.get_output(0)
