"""Networks that TensorRT-RTX computes wrongly or cannot build, and equal ones that it gets right.

Each fault was seen on TensorRT-RTX 1.4, in the named case of tests/oracle/sweep, unless noted.
"""

from __future__ import annotations

import numpy as np

from trtcompat.backends import native
from trtcompat.builder.convolutions import as_array, held_kernel
from trtcompat.builder.editor import Layer, NetworkEditor
from trtcompat.builder.flow import live_layers
from trtcompat.builder.mending.mender import Mender
from trtcompat.builder.stock_plugins.ops import Value
from trtcompat.errors import BuildError

#: Its builder has no kernel for a layer whose output's size depends on the data.
_MISSING = {
    "NMS": "End the network before it, or use the plugin EfficientNMS_TRT, whose sizes are fixed.",
    "NON_ZERO": "Work with a mask of fixed size, or end the network before it.",
}


def avoid_faults(editor: NetworkEditor) -> None:
    if not editor.library.can.compiles_at_run_time:
        return
    mender = Mender(editor)
    kinds = {layer.kind for layer in mender.layers}
    mender.apply({"ACTIVATION": _elu, "CONVOLUTION": _rounding_up, "DECONVOLUTION": _deconvolution})
    if "RECURRENCE" in kinds:
        mender.apply({"SCALE": _infer_type})
    if kinds & {"CONVOLUTION", "DECONVOLUTION"}:
        mender.apply({"SCALE": _scale_power, "ELEMENTWISE": _power})


def explain_failure(editor: NetworkEditor) -> list[str]:
    """For a build that failed: each layer that TensorRT-RTX lacks, and what to do."""
    library = editor.library
    layers = live_layers(editor) if library.can.compiles_at_run_time else []
    return [
        f"{library} cannot build the layer {layer.name!r}: the size of its output depends on the "
        f"data. {_MISSING[layer.kind]}"
        for layer in layers
        if layer.kind in _MISSING
    ]


def _scale_power(mender: Mender, layer: Layer) -> None:
    """Fused into a convolution, any power of a negative number is NaN, even the first.

    See "chain static conv-norm-relu-conv-norm" and "chain static conv-square-relu-conv-square".
    A layer cannot give up its power, so a twin takes its place.
    """
    settings, shape = mender.settings(layer), mender.shape(layer.inputs[0])
    power = as_array(settings.power)
    if not power.size or len(layer.inputs) > 1:
        return
    first = settings.channel_axis % len(shape)
    weights = [w if w.size else mender.trt.Weights() for w in (settings.shift, settings.scale)]
    add = mender.editor.network.add_scale_nd
    twin = add(layer.inputs[0], settings.mode, *weights, mender.trt.Weights(), first)
    result = mender.result(twin)
    if (power != 1).any():
        last = {"UNIFORM": first, "CHANNEL": first + 1}.get(settings.mode.name, len(shape))
        lengths = [n if first <= axis < last else 1 for axis, n in enumerate(shape)]
        powers = power.reshape([power.size if n < 0 else n for n in lengths])
        _, result = _raised(mender, result, mender.ops.operand(powers, result.dtype))
    mender.replace(layer, twin, result)


def _power(mender: Mender, layer: Layer) -> None:
    """The same, unless the builder makes products of it. See "fused_elementwise ... POW"."""
    if mender.settings(layer).op.name != "POW":
        return
    known, source = mender.constant_values(layer.inputs[1]), mender.producers.get(layer.inputs[0])
    if known is not None and ((known % 1).all() or known.ravel().tolist() in ([2], [3])):
        return
    if source and source.kind == "UNARY" and mender.settings(source).op.name == "ABS":
        return  # never negative, as after this edit
    editor = mender.editor
    dtype = editor.unpatched(layer.inputs[0]).dtype
    if dtype.name in ("FLOAT", "HALF"):
        mender.replace(layer, *_raised(mender, mender.input(layer), mender.input(layer, 1)))
    elif dtype.name == "BF16":  # in FP32, since NumPy cannot hold its constants
        operands = (mender.ops.value(editor.cast(x, editor.types.FLOAT)) for x in layer.inputs)
        twin, result = _raised(mender, *operands)
        narrowed = Value(mender.ops, editor.cast(result.handle, dtype), result.dtype)
        mender.replace(layer, twin, narrowed)


def _raised(mender: Mender, base: Value, power: Value) -> tuple[native.Layer, Value]:
    """A layer for the power of the base's magnitude, and that times what a negative base adds."""
    network, trt, ops = mender.editor.network, mender.trt, mender.ops
    magnitude = mender.result(network.add_unary(base.handle, trt.UnaryOperation.ABS))
    size = network.add_elementwise(magnitude.handle, power.handle, trt.ElementWiseOperation.POW)
    parity = power - (power / 2).apply("Floor") * 2
    factor = ops.where(parity.equals(parity.apply("Floor")), parity * -2 + 1, np.nan)
    result = mender.result(size) * ops.where(base < 0, factor, 1)
    return size, ops.where(power.equals(0), 1, result)  # 0 ** 0 is NaN there too


def _infer_type(mender: Mender, layer: Layer) -> None:
    """On 1.7, a scale layer that feeds a recurrence fails to build unless its type was read."""
    mender.result(layer.native)


def _elu(mender: Mender, layer: Layer) -> None:
    """Two ELU layers may both get the alpha of one. See "activation_pair static ELU"."""
    settings = mender.settings(layer)
    if settings.type.name == "ELU" and settings.alpha != 1:
        mender.assign(layer, type=mender.trt.ActivationType.SELU, beta=1)


def _rounding_up(mender: Mender, layer: Layer) -> None:
    """With a dynamic shape it builds, and then fails to run.

    See "convolution dynamic stride=(2,3) padding=(1,1) padding_mode=EXPLICIT_ROUND_UP".
    """
    settings = mender.settings(layer)
    if settings.padding_mode.name == "EXPLICIT_ROUND_UP" and -1 in mender.shape(layer.inputs[0]):
        padding = [n + step - 1 for n, step in zip(settings.post_padding, settings.stride_nd)]
        rounding = mender.trt.PaddingMode.EXPLICIT_ROUND_DOWN
        mender.assign(layer, padding_mode=rounding, post_padding=padding)


def _deconvolution(mender: Mender, layer: Layer) -> None:
    """Groups give wrong values in three dimensions, and a stride with a dilation does not build.

    See "grouped static deconvolution 2 (2,1,2)" and "deconvolution static dilation_nd=(2,1) ...".
    Both can be written out as a kernel that has zeros.
    """
    settings = mender.settings(layer)
    dilation, groups = tuple(settings.dilation_nd), settings.num_groups
    spreads = max(dilation) > 1 and max(settings.stride_nd) > 1
    merges = groups > 1 and len(dilation) == 3
    kernel = held_kernel(mender.editor, layer) if spreads or merges else None
    if kernel is None and merges:
        raise BuildError(
            f"{mender.editor.library} may compute {layer.name!r} wrongly: a 3-D deconvolution with "
            "groups whose kernel is a tensor. Give it constant weights, or use one layer a group."
        )
    if kernel is None:
        return
    if merges:
        blocks = kernel.reshape(groups, -1, *kernel.shape[1:])
        merged = np.einsum("gh,gck...->gchk...", np.eye(groups, dtype=kernel.dtype), blocks)
        kernel = merged.reshape(len(kernel), -1, *kernel.shape[2:])
        mender.assign(layer, num_groups=1)
    if spreads:
        window = [(n - 1) * step + 1 for n, step in zip(kernel.shape[2:], dilation)]
        spread = np.zeros((*kernel.shape[:2], *window), kernel.dtype)
        spread[tuple(slice(None, None, step) for step in (1, 1, *dilation))] = kernel
        kernel = spread
        mender.assign(layer, kernel_size_nd=window, dilation_nd=[1] * len(window))
    mender.assign(layer, kernel=np.ascontiguousarray(kernel))
