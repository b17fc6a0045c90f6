"""FP16 and BF16 for a strongly typed TensorRT, which has no flag for them: casts in the network."""

from __future__ import annotations

from typing import Any, Mapping, Sequence

from trtcompat.builder.editor import Layer, NetworkEditor
from trtcompat.builder.flow import live_layers
from trtcompat.builder.half_choice import COMPUTING, HalfChoice, held_weights
from trtcompat.builder.half_formats import HalfFormat
from trtcompat.builder.half_refit import is_refittable
from trtcompat.errors import BuildError


def narrow_layers(
    editor: NetworkEditor,
    outputs: Sequence[Any],
    config: Any,
    pins: Mapping[str, Any],
    half: HalfFormat,
) -> bool:
    """Rewire the network, and say whether any of it now computes in that format.

    `pins` holds the precision that some layers must have, by their names. The outputs are not
    marked meanwhile, and may be left narrow, for the caller to restore.
    """
    layers = live_layers(editor, outputs)
    if is_refittable(editor, config):  # a narrowed copy would have neither the name nor the type
        holders = [layer.name for layer in layers if held_weights(editor, layer)]
        pins = {**pins, **dict.fromkeys(holders, editor.types.FLOAT)}
    choice = HalfChoice(editor, layers, pins, half)
    if choice.out_of_range and not choice.layers:
        raise BuildError(
            f"The network cannot be built in {half.name}: the weights of "
            f"{choice.out_of_range[0].name!r} lie outside its range ({half.smallest:.0e} to "
            f"{half.largest:g}), and no other layer can use it. Rescale the weights, or build in "
            "FP32."
        )
    live = {layer.outputs: layer for layer in layers if layer.outputs}
    for layer in editor.layers():
        # TensorRT checks the types of unused layers too. A cast takes any.
        if layer.outputs in live or layer.kind != "CAST":
            _rewire(editor, live.get(layer.outputs, layer), choice, half)
    if choice.wide_results:
        forbid_tf32(editor, config)
    return bool(choice.layers) or choice.was_half


def _rewire(editor: NetworkEditor, layer: Layer, choice: HalfChoice, half: HalfFormat) -> None:
    narrow = getattr(editor.types, half.member)
    narrowed = choice.data_inputs(layer) if layer in choice.layers else {}
    for index, tensor in enumerate(layer.inputs):
        if (index in narrowed) != (tensor in choice.tensors) and layer.kind != "SHAPE":
            dtype = narrow if index in narrowed else editor.types.FLOAT
            if tensor in choice.wide_results and editor.library.can.compiles_at_run_time:
                tensor = _unfused(editor, tensor)
            # One cast for each reader: one shared between the branches of an If does not build.
            editor.set_input(layer, index, editor.cast(tensor, dtype))
    if narrowed:
        for name, array in held_weights(editor, layer).items():
            editor.set_weights(layer, name, half.bits(array), narrow)


def _unfused(editor: NetworkEditor, tensor: Any) -> Any:
    """The same values, as sign times size, which TensorRT-RTX does not fuse with a product.

    It would fuse an FP32 product with a narrowing cast, and then fail to compile that kernel.
    """
    trt, network = editor.library.trt, editor.network
    sign, size = (
        editor.unpatched(network.add_unary(tensor, operation)).get_output(0)
        for operation in (trt.UnaryOperation.SIGN, trt.UnaryOperation.ABS)
    )
    product = network.add_elementwise(sign, size, trt.ElementWiseOperation.PROD)
    return editor.unpatched(product).get_output(0)


def forbid_tf32(editor: NetworkEditor, config: Any) -> None:
    """It is on by default, and rounds the operands of an FP32 product as coarsely as FP16."""
    editor.set_flag(config, "TF32", on=False)


def constrain_layers(editor: NetworkEditor, config: Any, pins: Mapping[str, Any]) -> None:
    """Where TensorRT is weakly typed it chooses the precisions, and has to be told of pins."""
    for layer in _float_layers(editor) if pins else ():
        if layer.name in pins:
            editor.constrain(layer, pins[layer.name])
            editor.set_flag(config, "OBEY_PRECISION_CONSTRAINTS")
            forbid_tf32(editor, config)


def narrowable_layers(
    editor: NetworkEditor, pins: Mapping[str, Any], half: HalfFormat
) -> list[Layer]:
    """The layers that a build may narrow, in flow order."""
    if not editor.strongly_typed:
        return [layer for layer in _float_layers(editor) if layer.name not in pins]
    layers = live_layers(editor)
    chosen = HalfChoice(editor, layers, pins, half).layers
    return [layer for layer in layers if layer in chosen and layer.kind in COMPUTING]


def _float_layers(editor: NetworkEditor) -> list[Layer]:
    layers = (layer for layer in live_layers(editor) if layer.kind in COMPUTING)
    return [x for x in layers if editor.unpatched(x.outputs[0]).dtype == editor.types.FLOAT]
