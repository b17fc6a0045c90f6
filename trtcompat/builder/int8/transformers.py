"""Finding the transformer layers of a network, which one scale for a tensor cannot serve.

After a layer normalization, a few features are far larger than the rest. INT8 matrix products
there ruin a pretrained model's answers, and TensorRT 8's calibration left them in floating point.
"""

from __future__ import annotations

from trtcompat.builder.editor import Layer, NetworkEditor
from trtcompat.builder.flow import varying_tensors
from trtcompat.builder.half_choice import is_power


def transformer_layers(
    editor: NetworkEditor, layers: list[Layer], products: set[Layer]
) -> set[Layer]:
    """Those of the products that stay out of INT8, of layers in flow order."""
    squares = {layer.outputs[0] for layer in layers if is_power(editor, layer)}
    norms = [
        layer
        for layer in layers
        if layer.kind == "NORMALIZATION" or (layer.kind == "REDUCE" and layer.inputs[0] in squares)
    ]
    normalized = varying_tensors([norm.outputs[0] for norm in norms], layers) if norms else set()
    found = {
        layer
        for layer in products
        if normalized.intersection(layer.inputs) and _is_dense(editor, layer)
    }
    # A normalization magnifies the rounding of a patch embedding where the image is flat.
    feeding = {norm.inputs[0] for norm in norms} if found else set()
    for layer in reversed(layers):
        if layer.kind != "SHAPE" and feeding.intersection(layer.outputs):
            if layer in products:
                found.add(layer)
            else:
                feeding.update(layer.inputs)
    return found


def _is_dense(editor: NetworkEditor, product: Layer) -> bool:
    """The shim's fully connected layers are convolutions of one pixel."""
    if product.kind == "MATRIX_MULTIPLY":
        return True
    return tuple(editor.unpatched(product.inputs[0]).shape)[-2:] == (1, 1)
