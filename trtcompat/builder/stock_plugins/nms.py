"""The four NMS plugins, with the quirks of NVIDIA's kernels that change their answers."""

from __future__ import annotations

import functools
import math
from typing import Any, NamedTuple, Sequence

import numpy as np

from trtcompat.builder.stock_plugins.ops import FLOAT, INT32, INT64, Value
from trtcompat.builder.stock_plugins.suppression import NO_SCORE, Picks, Rules, survivors
from trtcompat.errors import BuildError

#: EfficientNMS looks no further than this many of an image's best scores.
_CANDIDATES = 5000
#: Under this threshold it drops no score, and gives those that fail `_FAILED` instead.
_KEEPS_ALL_BELOW = float(np.float32(0.007))
_FAILED = -32768.0


class _Detections(NamedTuple):
    """Matrices with a row for each image."""

    found: Value
    corners: Sequence[Value]
    scores: Value
    classes: Value
    box_numbers: Value

    def padded(self, no_class: int) -> list[Value]:
        """The count, boxes, scores and classes."""
        ops, found = self.found.ops, self.found
        corners = [ops.where(found, corner, 0).reshape(0, 0, 1) for corner in self.corners]
        return [
            found.cast(FLOAT).reduce("Sum", 1).cast(INT32),
            ops.concat(corners, 2),
            ops.where(found, self.scores, 0),
            ops.where(found, self.classes, no_class),
        ]


def efficient_nms(
    boxes: Value,
    scores: Value,
    anchors: Value | None = None,
    *,
    score_threshold: float = 0.5,
    iou_threshold: float = 0.5,
    max_output_boxes: int = 100,
    background_class: int = -1,
    score_activation: int = 0,
    class_agnostic: int = 0,
    box_coding: int = 0,
) -> list[Value]:
    ops = boxes.ops
    ranked = _passing(scores, score_threshold, background_class, bool(score_activation))
    found = _select(
        boxes, anchors, ranked, iou_threshold, max_output_boxes, box_coding, class_agnostic
    )
    if score_activation:
        found = found._replace(scores=ops.where(found.found, found.scores, 0).apply("Sigmoid"))
    *outputs, classes = found.padded(no_class=0)
    return [*outputs, classes.cast(INT32)]


def efficient_nms_onnx(
    boxes: Value,
    scores: Value,
    *,
    score_threshold: float = 0.5,
    iou_threshold: float = 0.5,
    max_output_boxes_per_class: int,
    center_point_box: int = 0,
) -> list[Value]:
    """Rows of image, class and box. Despite its name, the limit is for a whole image."""
    ops, limit = boxes.ops, max_output_boxes_per_class
    ranked = _passing(scores, score_threshold)
    found = _select(boxes, None, ranked, iou_threshold, limit, center_point_box)

    # The rows close up over the batch, and the last is repeated to the end.
    batch = boxes.length(0)
    images = ops.count_to(batch)
    counts = found.found.cast(FLOAT).reduce("Sum", 1).reshape(1, -1)
    earlier = images.reshape(1, -1) < images.reshape(-1, 1)
    starts = ops.where(earlier, counts, 0).reduce("Sum", 1).reshape(-1)
    last = counts.reduce("Sum", 1) - 1
    rows = ops.count_to(batch * limit).reshape(-1, 1).cast(FLOAT).at_most(last).at_least(0)
    image = ((rows >= starts.reshape(1, -1)).cast(FLOAT).reduce("Sum", 1) - 1).cast(INT64)
    place = image * limit + (rows - starts.take(image, 0)).cast(INT64)
    box_numbers = found.box_numbers % boxes.length(1)
    columns = [column.reshape(-1).take(place, 0) for column in (found.classes, box_numbers)]
    return [ops.where(last < 0, -1, ops.concat([image, *columns], 1)).cast(INT32)]


def _passing(scores: Value, threshold: float, background: int = -1, logits: bool = False) -> Value:
    """The scores as (image, box, class), with a mark for each that fails."""
    ops, scores = scores.ops, scores.reshape(0, 0, -1)
    failed = _FAILED if np.float32(threshold) < _KEEPS_ALL_BELOW else NO_SCORE
    if logits and 0 < threshold < 1:
        threshold = math.log(threshold / (1 - threshold))
    elif logits:
        threshold = _FAILED if threshold <= 0 else math.inf
    return ops.where(_in_foreground(scores, scores >= threshold, background), scores, failed)


def _in_foreground(scores: Value, passes: Value, background: int) -> Value:
    if background < 0:
        return passes
    return passes & ~scores.ops.count_to(scores.length(2)).reshape(1, 1, -1).equals(background)


def _select(
    boxes: Value,
    anchors: Value | None,
    scores: Value,
    iou_threshold: float,
    limit: int,
    centred: int,
    agnostic: int = 0,
) -> _Detections:
    _check_positive("The number of output boxes", limit)
    ops, class_count = boxes.ops, scores.length(2)
    scores, boxes = scores.reshape(0, -1), boxes.reshape(0, -1, 4)
    scores_a_box = scores.length(1) / boxes.length(1)
    if anchors is not None:
        anchors = anchors.expand(boxes.length(0), anchors.length(1), 4)

    def corners(picks: Picks) -> list[Value]:
        box = _coordinates(boxes, picks.places / scores_a_box)
        if anchors is not None:
            box = _decoded(box, _coordinates(anchors, picks.places / class_count), centred)
        if not centred:
            return box
        y, x, height, width = box
        return [y - height * 0.5, x - width * 0.5, y + height * 0.5, x + width * 0.5]

    def compared(picks: Picks) -> list[Value]:
        return [*_ordered(corners(picks)), picks.places % class_count]

    def overlaps(first: Sequence[Value], second: Sequence[Value]) -> Value:
        height, width = _shared_sides(first, second)
        shared = height.at_least(0) * width.at_least(0)
        iou = ops.where(shared > 0, shared / (_area(first) + _area(second) - shared), 0)
        hits = iou >= iou_threshold
        return hits if agnostic else hits & first[4].equals(second[4])

    kept = survivors(scores.reshape(0, 1, -1), Rules(compared, overlaps, 1, _CANDIDATES, limit))
    classes, box_numbers = kept.places % class_count, kept.places / scores_a_box
    kept_scores = scores.take_along(kept.places, 1)
    return _Detections(kept.found, corners(kept), kept_scores, classes, box_numbers)


def _decoded(box: Sequence[Value], anchor: Sequence[Value], centred: int) -> list[Value]:
    if not centred:
        return [own + offset for own, offset in zip(_ordered(box), _ordered(anchor))]
    centre = [box[axis] * anchor[axis + 2] + anchor[axis] for axis in (0, 1)]
    return [*centre, *(anchor[side] * box[side].apply("Exp") for side in (2, 3))]


def batched_nms_dynamic(
    boxes: Value,
    scores: Value,
    *,
    shareLocation: int,
    backgroundLabelId: int,
    numClasses: int,
    topK: int,
    keepTopK: int,
    scoreThreshold: float,
    iouThreshold: float,
    isNormalized: int = 1,
    clipBoxes: int = 1,
    scoreBits: int = 16,  # only shortens the plugin's sort in FP16
    caffeSemantics: int = 1,
) -> list[Value]:
    _check_positive("keepTopK", keepTopK)
    if keepTopK > topK:
        raise BuildError(
            f"keepTopK ({keepTopK}) exceeds topK ({topK}), with which the plugin never wrote a "
            "detection. Raise topK."
        )
    ops, boxes, scores = boxes.ops, boxes.reshape(0, -1, 4), scores.reshape(0, 0, numClasses)
    edge = 0 if isNormalized else 1  # pixels count both ends
    shared_edge = edge if caffeSemantics else 0

    def corners(picks: Picks) -> list[Value]:
        numbers = picks.places if shareLocation else picks.places * numClasses + picks.groups
        return _coordinates(boxes, numbers)

    def compared(picks: Picks) -> list[Value]:
        return [*_ordered(corners(picks)), picks.groups]

    def overlaps(first: Sequence[Value], second: Sequence[Value]) -> Value:
        height, width = _shared_sides(first, second)
        # Boxes that lie apart share the empty box, which is one pixel where ends count.
        apart = (height < 0) | (width < 0)
        shared = ops.where(apart, shared_edge, (height + shared_edge) * (width + shared_edge))
        iou = ops.where(shared > 0, shared / (_area(first, edge) + _area(second, edge) - shared), 0)
        return (iou > iouThreshold) & first[4].equals(second[4])

    passes = _in_foreground(scores, scores > scoreThreshold, backgroundLabelId)
    by_class = ops.where(passes, scores, NO_SCORE).transpose(0, 2, 1)
    kept = survivors(by_class, Rules(compared, overlaps, numClasses, topK, keepTopK))
    box = [corner.at_least(0).at_most(1) if clipBoxes else corner for corner in corners(kept)]
    kept_scores = scores.reshape(0, -1).take_along(kept.places * numClasses + kept.groups, 1)
    return _Detections(kept.found, box, kept_scores, kept.groups.cast(FLOAT), kept.places).padded(
        -1
    )


@functools.wraps(batched_nms_dynamic)
def batched_nms(boxes: Value, scores: Value, **fields: Any) -> list[Value]:
    count, *others = batched_nms_dynamic(boxes, scores, **fields)
    return [count.reshape(-1), *others]


def _check_positive(subject: str, number: int) -> None:
    if number < 1:
        raise BuildError(f"{subject} is {number}. Give at least 1.")


def _coordinates(boxes: Value, numbers: Value) -> list[Value]:
    """The four coordinates of some boxes of each image."""
    flat = boxes.reshape(0, -1)
    return [flat.take_along(numbers * 4 + coordinate, 1) for coordinate in range(4)]


def _ordered(box: Sequence[Value]) -> list[Value]:
    y1, x1, y2, x2 = box
    return [y1.at_most(y2), x1.at_most(x2), y1.at_least(y2), x1.at_least(x2)]


def _shared_sides(first: Sequence[Value], second: Sequence[Value]) -> list[Value]:
    """The height and width of the intersection; negative where there is a gap."""
    return [
        first[axis + 2].at_most(second[axis + 2]) - first[axis].at_least(second[axis])
        for axis in (0, 1)
    ]


def _area(box: Sequence[Value], edge: int = 0) -> Value:
    return (box[2] - box[0] + edge) * (box[3] - box[1] + edge)
