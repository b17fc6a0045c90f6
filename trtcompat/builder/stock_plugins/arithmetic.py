"""The stock plugins that only compute a formula or move elements."""

from __future__ import annotations

import math

import numpy as np

from trtcompat.builder.stock_plugins.ops import FLOAT, INT64, Value
from trtcompat.dtypes import Array
from trtcompat.errors import BuildError


def clip(x: Value, *, clipMin: float, clipMax: float) -> Value:
    return x.at_least(clipMin).at_most(clipMax)


def leaky_relu(x: Value, *, negSlope: float) -> Value:
    return x.ops.where(x > 0, x, x * negSlope)


def gelu(x: Value, *, type_id: int, bias: Array | None = None) -> Value:
    """The approximation by tanh."""
    rows = x if bias is None else x.reshape(-1, bias.size) + bias
    inner = rows * (rows * rows * 0.044715 + 1) * math.sqrt(2 / math.pi)
    return (rows * (inner.apply("Tanh") + 1) * 0.5).reshape(x.shape)


def split_gelu(x: Value) -> Value:
    halves = x.reshape(0, 0, 2, -1)
    values, gate = (halves.take([half], 2).reshape(0, 0, -1) for half in (0, 1))
    return values * gate * ((gate / 1.4140625).apply("Erf") + 1) * 0.5  # its square root of 2


def region(x: Value, *, num: int, coords: int, classes: int, smTree: Array | None = None) -> Value:
    """YOLOv2's activations: each anchor has x, y, width, height, objectness and then classes."""
    if smTree is not None:
        raise BuildError("A softmax tree has no replacement. Export it as standard operators.")
    anchors = x.reshape(0, num, coords + 1 + classes, -1)
    logits = anchors.take(range(5, 5 + classes), 2)
    powers = (logits - logits.reduce("Max", 2)).apply("Exp")
    centre, size, objectness = (anchors.take(part, 2) for part in ([0, 1], [2, 3], [4]))
    parts = [centre.apply("Sigmoid"), size, objectness.apply("Sigmoid")]
    return x.ops.concat([*parts, powers / powers.reduce("Sum", 2)], 2).reshape(x.shape)


def sequence_to_image(x: Value, bias: Value, residual: Value, like: Value) -> Value:
    return (x + bias.reshape(1, 1, -1) + residual).transpose(0, 2, 1).reshape(like.shape)


def normalize(
    x: Value,
    *,
    weights: Array,
    acrossSpatial: int = 0,
    channelShared: int = 0,
    nbWeights: int = 0,
    eps: float = 0.0,
) -> Value:
    summed = x.reshape(0, -1, 1, 1) if acrossSpatial else x
    unit = x / ((summed * summed).reduce("Sum", 1) + eps).apply("Sqrt")
    scales = (weights[:1] if channelShared else weights).reshape(-1, 1, 1)
    # NVIDIA's kernel does divide in this one case.
    return unit / scales if acrossSpatial and not channelShared else unit * scales


def instance_norm(
    x: Value, *, epsilon: float, scales: Array, bias: Array, relu: int = 0, alpha: float = 0.0
) -> Value:
    rows = _standardized(x.reshape(0, 0, -1), 2, epsilon) * scales[:, None] + bias[:, None]
    return (leaky_relu(rows, negSlope=alpha) if relu else rows).reshape(x.shape)


def group_normalization(
    x: Value, scale: Value, bias: Value, *, eps: float = 1e-5, num_groups: int = 1
) -> Value:
    channels = _standardized(x.reshape(0, num_groups, -1), 2, eps).reshape(0, x.length(1), -1)
    return (channels * scale.reshape(1, -1, 1) + bias.reshape(1, -1, 1)).reshape(x.shape)


def group_norm(
    x: Value, gamma: Value, beta: Value, *, epsilon: float = 1e-5, bSwish: int = 0
) -> Value:
    """Always 32 groups. NVIDIA's kernel ignores `epsilon`."""
    y = group_normalization(x, gamma, beta, eps=_TINY, num_groups=32)
    return y * y.apply("Sigmoid") if bSwish else y


def layer_norm(
    x: Value, gamma: Value, beta: Value, *, epsilon: float = 1e-5, axis: int = -1
) -> Value:
    """The size of `gamma` says which axes are normalized, as `axis` does."""
    gamma, beta = gamma.reshape(1, -1), beta.reshape(1, -1)
    rows = _standardized(x.reshape(-1, gamma.length(1)), 1, epsilon)
    return (rows * gamma + beta).reshape(x.shape)


def skip_layer_norm(
    x: Value,
    skip: Value,
    *,
    ld: int,
    type_id: int,
    beta: Array,
    gamma: Array,
    bias: Array | None = None,
) -> Value:
    rows = (x + skip).reshape(-1, ld)
    rows = _standardized(rows if bias is None else rows + bias, 1, _TINY)
    return (rows * gamma + beta).reshape(x.shape)


_TINY = 1e-30  # for the kernels that have no epsilon


def _standardized(x: Value, axis: int, epsilon: float) -> Value:
    centred = x - x.reduce("Mean", axis)
    return centred / ((centred * centred).reduce("Mean", axis) + epsilon).apply("Sqrt")


def coordinate_channels(x: Value) -> Value:
    """Height and width are mixed up as in NVIDIA's kernel, which shows unless they are equal."""
    ops, height, width = x.ops, x.length(2), x.length(3)
    pixels = ops.count_to(height * width)
    channels = [
        (steps.cast(FLOAT) * 2 / (length - 1).cast(FLOAT) - 1).reshape(1, 1, height, width)
        for steps, length in ((pixels / width, width), (pixels % height, height))
    ]
    return ops.concat([x, ops.concat(channels, 1).expand(x.length(0), 2, height, width)], 1)


def batch_tile(like: Value, x: Value) -> Value:
    lengths = [x.length(axis) for axis in (2, 3, 4)]
    return x.reshape(-1, *lengths).take([0], 0).expand(like.length(0), *lengths)


def special_slice(detections: Value) -> Value:
    return detections.take(range(4), 2)


def flatten_concat(first: Value, *others: Value, axis: int, ignoreBatch: int = 0) -> Value:
    rows = [x.reshape(*(0,) * axis, -1) for x in (first, *others)]
    lengths = [-1 if position == axis else 1 for position in (1, 2, 3)]
    return first.ops.concat(rows, axis).reshape(0, *lengths)


def reorg(x: Value, *, stride: int) -> Value:
    """Darknet's shuffle, which reads its input as if it had the other shape."""
    channels, height, width = (x.length(axis) for axis in (1, 2, 3))
    blocks = x.reshape(0, -1, height, stride, width, stride).transpose(0, 3, 5, 1, 2, 4)
    return blocks.reshape(0, channels * stride**2, height / stride, width / stride)


def disentangled_attention(
    content: Value, to_position: Value, from_position: Value, *, span: int, factor: float
) -> Value:
    """DeBERTa's scores. Distances over half the span fall into buckets that grow wider."""
    ops, middle = content.ops, span // 2
    places = ops.count_to(content.length(1)).cast(FLOAT)
    offsets = places.reshape(1, -1, 1) - places.reshape(1, 1, -1)
    distances = offsets.at_least(offsets * -1)
    logs = (distances.at_least(middle) / middle).apply("Log")
    fractions = logs / logs.reduce("Max", 2).reduce("Max", 1).at_least(_TINY)
    far = (fractions * (1 - middle)).apply("Floor") * -1 + middle
    buckets = ops.where(distances > middle, ops.where(offsets < 0, far * -1, far), offsets)
    columns = (buckets + span).at_least(0).at_most(2 * span - 1).cast(INT64).expand(content.shape)
    reverse = from_position.take_along(columns.transpose(0, 2, 1), 2).transpose(0, 2, 1)
    return (content + to_position.take_along(columns, 2) + reverse) * factor


def scatter_pillars(features: Value, cells: Value, counts: Value, *, dense_shape: Array) -> Value:
    """PointPillars' view from above. A cell's row and column are the last two of its numbers."""
    ops, (height, width) = features.ops, map(int, dense_shape)
    places = (cells.take([2], 2) * width + cells.take([3], 2)).cast(INT64)
    used = ops.count_to(cells.length(1)).reshape(1, -1, 1) < counts.cast(INT64).reshape(-1, 1, 1)
    places = ops.where(used, places, height * width).expand(features.shape)  # to a spare cell
    empty = ops.constant(np.zeros((1, 1, 1), FLOAT))
    empty = empty.expand(features.length(0), height * width + 1, features.length(2))
    grid = ops.apply("ScatterElements", FLOAT, empty, places, features, axis=1)
    return grid.take(range(height * width), 1).transpose(0, 2, 1).reshape(0, 0, height, width)


def scatter_nd(data: Value, indices: Value, updates: Value) -> Value:
    return data.ops.apply("ScatterND", data.dtype, data, indices.cast(INT64), updates)
