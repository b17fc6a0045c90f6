"""FP16 for a strongly typed TensorRT, which has no flag for it: casts in the live network."""

from __future__ import annotations

from typing import Any, Mapping

import numpy as np

from trtcompat.builder.editor import Layer, NetworkEditor
from trtcompat.builder.half_choice import HalfChoice, held_weights
from trtcompat.errors import BuildError


def convert_to_half(editor: NetworkEditor, pins: Mapping[str, Any]) -> bool:
    """Rewire the network, and say whether any of it now computes in FP16.

    `pins` holds the precision that some layers must have, by their names. Outputs may be left in
    FP16, for the caller to restore.
    """
    layers = editor.layers()
    choice = HalfChoice(editor, layers, pins)
    if choice.out_of_range and not choice.layers:
        raise BuildError(
            f"The network cannot be built in FP16: the weights of {choice.out_of_range[0].name!r} "
            "lie outside its range (6e-5 to 65504), and no other layer can use it. Rescale the "
            "weights, or build in FP32."
        )
    for layer in layers:
        _rewire(editor, layer, choice)
    return bool(choice.layers) or choice.was_half


def _rewire(editor: NetworkEditor, layer: Layer, choice: HalfChoice) -> None:
    narrowed = choice.data_inputs(layer) if layer in choice.layers else {}
    for index, tensor in enumerate(layer.inputs):
        if (index in narrowed) != (tensor in choice.tensors) and layer.kind != "SHAPE":
            dtype = editor.types.HALF if index in narrowed else editor.types.FLOAT
            # One cast for each reader: one shared between the branches of an If does not build.
            editor.set_input(layer, index, editor.cast(tensor, dtype))
    if narrowed:
        for name, array in held_weights(editor, layer).items():
            editor.set_weights(layer, name, array.astype(np.float16))
