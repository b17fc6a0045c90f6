"""Networks that TensorRT-RTX computes wrongly or cannot build, and equal ones that it gets right.

Each fault was seen on TensorRT-RTX 1.4, in the case of tests/oracle/sweep that is named beside it.
"""

from __future__ import annotations

import numpy as np

from trtcompat.builder.convolutions import as_array, held_kernel
from trtcompat.builder.editor import Layer, NetworkEditor
from trtcompat.builder.mending.mender import Mender
from trtcompat.builder.stock_plugins.ops import Value
from trtcompat.dtypes import Array


def avoid_faults(editor: NetworkEditor) -> None:
    if not editor.library.can.compiles_at_run_time:
        return
    mender = Mender(editor)
    mender.apply({"ACTIVATION": _elu, "CONVOLUTION": _rounding_up, "DECONVOLUTION": _deconvolution})
    if any(layer.kind in ("CONVOLUTION", "DECONVOLUTION") for layer in mender.layers):
        mender.apply({"SCALE": _scale_power, "ELEMENTWISE": _elementwise_power})


def _scale_power(mender: Mender, layer: Layer) -> None:
    """Fused into a convolution, any power of a negative number is NaN, even the first.

    See "chain static conv-norm-relu-conv-norm" and "chain static conv-square-relu-conv-square".
    """
    settings, nothing = mender.settings(layer), mender.trt.Weights()
    if not settings.power.size:
        return
    power = as_array(settings.power)
    if (power != 1).any():
        shape = mender.shape(layer.inputs[0])
        first = settings.channel_axis % len(shape)
        last = {"UNIFORM": first, "CHANNEL": first + 1}.get(settings.mode.name, len(shape))
        lengths = [n if first <= axis < last else 1 for axis, n in enumerate(shape)]
        weights = (settings.shift, settings.scale, nothing)
        add = mender.editor.network.add_scale_nd
        base = mender.result(add(layer.inputs[0], settings.mode, *weights, first))
        exponent = power.reshape([power.size if n == -1 else n for n in lengths])
        size, sign = _power_in_parts(
            mender, base, mender.ops.operand(exponent, base.dtype), exponent
        )
        mender.editor.set_input(layer, 0, (size * sign).handle)
        mender.assign(layer, shift=nothing, scale=nothing)
    mender.assign(layer, power=nothing)


def _elementwise_power(mender: Mender, layer: Layer) -> None:
    """The same, in "chain static conv-cube-relu-conv-cube"."""
    if mender.settings(layer).op.name != "POW":
        return
    source = mender.producer(layer.inputs[0])
    if source is not None and source.kind == "UNARY" and mender.settings(source).op.name == "ABS":
        return
    values = mender.constant_values(layer.inputs[1])
    if values is None or values.dtype.kind != "f" or (values % 1).all() or np.ptp(values):
        return
    parts = _power_in_parts(mender, mender.input(layer), mender.input(layer, 1), values.ravel()[0])
    for slot, part in enumerate(parts):
        mender.editor.set_input(layer, slot, part.handle)
    mender.assign(layer, op=mender.trt.ElementWiseOperation.PROD)


def _power_in_parts(mender: Mender, base: Value, exponent: Value, values: Array) -> list[Value]:
    """Two factors: the power of the base's magnitude, and what a negative base makes of that."""
    network, trt = mender.editor.network, mender.trt
    magnitude = mender.result(network.add_unary(base.handle, trt.UnaryOperation.ABS))
    size = network.add_elementwise(magnitude.handle, exponent.handle, trt.ElementWiseOperation.POW)
    factor = np.where(values % 1, np.nan, np.where(values % 2, -1, 1))
    sign = mender.ops.where(base < 0, mender.ops.operand(factor, base.dtype), 1)
    return [mender.result(size), sign]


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
