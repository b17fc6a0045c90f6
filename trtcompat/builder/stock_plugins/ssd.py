"""The plugins of SSD detectors: prior boxes, and decoding with NMS."""

from __future__ import annotations

import functools
import math
from typing import Any, Sequence

import numpy as np

from trtcompat.builder.stock_plugins.nms import batched_nms_dynamic
from trtcompat.builder.stock_plugins.ops import FLOAT, Value
from trtcompat.dtypes import Array
from trtcompat.errors import BuildError

_CORNER, _CENTER_SIZE, _CORNER_SIZE, _TF_CENTER = range(4)


def prior_box(
    features: Value,
    image: Value,
    *,
    minSize: Array,
    variance: Array,
    maxSize: Array | None = None,
    aspectRatios: Array | None = None,
    flip: int = 0,
    clip: int = 0,
    imgH: int = 0,
    imgW: int = 0,
    stepH: float = 0.0,
    stepW: float = 0.0,
    offset: float = 0.5,
) -> Value:
    """Caffe's priors."""
    ops, ratios = features.ops, [1.0]
    for ratio in () if aspectRatios is None else aspectRatios:
        if all(abs(ratio - known) >= 1e-6 for known in ratios):
            ratios += [ratio, 1 / ratio] if flip else [ratio]
    sizes = []
    for index, small in enumerate(minSize):
        square, *oblong = (_sides(small, ratio) for ratio in ratios)
        larger = [] if maxSize is None else [_sides(math.sqrt(small * maxSize[index]), 1)]
        sizes += [square, *larger, *oblong]

    def width_and_height(given: Sequence[float], otherwise: Value) -> Value:
        return ops.constant(np.array([[given]], FLOAT)) if all(given) else otherwise

    cells, pixels = (
        x.shape.take([3, 2], 0).cast(FLOAT).reshape(1, 1, 2) for x in (features, image)
    )
    pixels = width_and_height((imgW, imgH), pixels)
    steps = width_and_height((stepW, stepH), pixels / cells)
    centres = (_cells(features.length(2), features.length(3)) + offset) * steps
    boxes = _around(centres, sizes) / ops.concat([pixels, pixels], 2)
    return _with_variances(boxes.at_least(0).at_most(1) if clip else boxes, variance, features)


def grid_anchors(
    like: Value,
    *others: Value,
    featureMapShapes: Array,
    aspectRatios: Array,
    variance: Array,
    minSize: float = 0.2,
    maxSize: float = 0.95,
    numLayers: int = 6,
) -> list[Value]:
    """TensorFlow's priors, with an output for each feature map."""
    if numLayers < 2 or featureMapShapes.size not in (numLayers, 2 * numLayers):
        raise BuildError(
            f"numLayers is {numLayers}. Give at least 2, and as many featureMapShapes."
        )
    ops, scales, outputs = like.ops, [*np.linspace(minSize, maxSize, numLayers), 1], []
    for index, shape in enumerate(featureMapShapes.reshape(numLayers, -1).astype(int)):
        scale, height, width = scales[index], shape[0], shape[-1]
        if index:
            sizes = [_sides(scale, ratio) for ratio in aspectRatios]
            sizes.append(_sides(math.sqrt(scale * scales[index + 1]), 1))
        else:
            sizes = list(map(_sides, (0.1, scale, scale), aspectRatios))
        centres = (_cells(ops.shape([height]), ops.shape([width])) + 0.5) / np.array(
            [width, height]
        )
        outputs.append(_with_variances(_around(centres, sizes), variance, like))
    return outputs


def _sides(size: float, ratio: float) -> tuple[float, float]:
    return size * math.sqrt(ratio), size / math.sqrt(ratio)


def _cells(height: Value, width: Value) -> Value:
    """The column and row of each cell, in the shape (cells, 1, 2)."""
    numbers = width.ops.count_to(height * width)
    places = [part.reshape(-1, 1, 1) for part in (numbers % width, numbers / width)]
    return width.ops.concat(places, 2).cast(FLOAT)


def _around(centres: Value, sizes: Sequence[tuple[float, float]]) -> Value:
    halves = np.array([sizes]) / 2
    return centres.ops.concat([centres - halves, centres + halves], 2)


def _with_variances(boxes: Value, variance: Array, like: Value) -> Value:
    """For every image. The plugins fill in only the first."""
    both = [part.reshape(1, 1, -1, 1) for part in (boxes, boxes * 0 + variance)]
    priors = boxes.ops.concat(both, 1)
    return priors.expand(like.length(0), 2, priors.length(2), 1)


def detection_output(
    first: Value,
    second: Value,
    third: Value,
    *,
    shareLocation: int,
    backgroundLabelId: int,
    numClasses: int,
    topK: int,
    keepTopK: int,
    confidenceThreshold: float,
    nmsThreshold: float,
    isNormalized: int,
    varianceEncodedInTarget: int = 0,
    confSigmoid: int = 0,
    inputOrder: Array | None = None,
    codeType: int = _TF_CENTER,
    scoreBits: int = 16,
    isBatchAgnostic: int = 1,
) -> list[Value]:
    """Rows of image, class, score and corners, and their count.

    The plugins call the count FP32 but write an INT32, so here it is one.
    """
    order = [0, 2, 1] if inputOrder is None else [int(n) for n in inputOrder]
    if sorted(order) != [0, 1, 2] or codeType not in range(4):
        raise BuildError("inputOrder must hold 0, 1 and 2, and codeType must be from 0 to 3.")
    offsets, scores, priors = ((first, second, third)[n] for n in order)
    ops, priors = offsets.ops, priors.take([0], 0) if isBatchAgnostic else priors
    priors, variances = (priors.take([part], 1).reshape(0, -1, 1, 4) for part in (0, 1))
    offsets = offsets.reshape(0, -1, 1 if shareLocation else numClasses, 4)
    if codeType == _TF_CENTER:
        offsets = offsets.take([1, 0, 3, 2], 3) * variances
    elif not varianceEncodedInTarget:
        offsets *= variances
    scores = scores.reshape(0, -1, numClasses)
    count, boxes, scores, classes = batched_nms_dynamic(
        _decoded(offsets, priors, codeType),
        scores.apply("Sigmoid") if confSigmoid else scores,
        shareLocation=shareLocation,
        backgroundLabelId=backgroundLabelId,
        numClasses=numClasses,
        topK=topK,
        keepTopK=keepTopK,
        scoreThreshold=confidenceThreshold,
        iouThreshold=nmsThreshold,
        isNormalized=isNormalized,
    )
    images = ops.count_to(boxes.length(0)).cast(FLOAT).reshape(-1, 1).expand(classes.shape)
    columns = [column.reshape(0, 0, 1) for column in (images, classes, scores)]
    return [ops.concat([*columns, boxes], 2).reshape(0, 1, keepTopK, 7), count.reshape(0, 1, 1, 1)]


def _decoded(offsets: Value, priors: Value, code: int) -> Value:
    ops, low, high = priors.ops, priors.take([0, 1], 3), priors.take([2, 3], 3)
    sides = high - low
    if code == _CORNER:
        return priors + offsets
    if code == _CORNER_SIZE:
        return priors + offsets * ops.concat([sides, sides], 3)
    centres = offsets.take([0, 1], 3) * sides + (low + high) / 2
    halves = offsets.take([2, 3], 3).apply("Exp") * sides / 2
    return ops.concat([centres - halves, centres + halves], 3)


@functools.wraps(detection_output)
def detection_output_dynamic(*inputs: Value, **fields: Any) -> list[Value]:
    """This plugin always takes each image's own priors."""
    return detection_output(*inputs, **{**fields, "isBatchAgnostic": 0})
