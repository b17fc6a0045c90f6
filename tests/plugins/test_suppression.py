"""The blocks of the NMS loop against taking one box at a time."""

import numpy as np
import pytest

from tests.plugins import calling
from tests.plugins.cases import batched, crowd, detector

pytestmark = [pytest.mark.versions("11.4"), pytest.mark.simulated, pytest.mark.slow]


def overlap(first, second):
    shared = np.prod(np.maximum(np.minimum(first, second)[2:] - np.maximum(first, second)[:2], 0))
    return shared / (np.prod(first[2:] - first[:2]) + np.prod(second[2:] - second[:2]) - shared)


def one_at_a_time(boxes, scores, fields):
    """The box and class of each survivor. Of equal scores, the lower class and then box wins."""
    kept = []
    for label, column in enumerate(scores.T):
        passes = column > np.float32(fields["scoreThreshold"])
        order = [n for n in np.argsort(-column, kind="stable") if passes[n]]
        own = []
        for number in order[: fields["topK"]]:
            if all(overlap(boxes[number], boxes[other]) <= fields["iouThreshold"] for other in own):
                own.append(number)
        kept += [(number, label) for number in own]
    return sorted(kept, key=lambda pick: -scores[pick])[: fields["keepTopK"]]


def assert_as_one_at_a_time(case):
    boxes, scores = case.inputs
    counts, kept, _, classes = calling.through_onnx(case)
    for image, count in enumerate(counts[:, 0]):
        expected = one_at_a_time(boxes[image, :, 0], scores[image], case.fields)
        assert classes[image, :count].tolist() == [label for _, label in expected]
        assert kept[image, :count].tolist() == [boxes[image, n, 0].tolist() for n, _ in expected]


def test_a_real_detectors_boxes(trt):
    assert_as_one_at_a_time(batched(detector(), topK=1000, scoreThreshold=0.01, isNormalized=1))


def test_an_image_without_candidates_has_no_detections(trt):
    boxes, scores = crowd()
    assert_as_one_at_a_time(batched([boxes, scores * np.float32([[[0.1]], [[1]]])], isNormalized=1))


@pytest.mark.parametrize("seed", range(6))
def test_blocks_keep_the_same_boxes(trt, seed):
    random = np.random.RandomState(seed)
    boxes, scores = crowd(2, random.randint(1, 700), random.randint(1, 4), seed=seed)
    scores = scores.round(random.randint(1, 4))  # with many ties, as in FP16
    scores.flat[::17] = np.nan
    top = random.randint(1, 600)
    fields = {"topK": top, "keepTopK": random.randint(1, top + 1), "isNormalized": 1}
    fields["iouThreshold"] = random.uniform(0.1, 0.6)
    assert_as_one_at_a_time(batched([boxes, scores], **fields))
