import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from trtcompat.comparison import Fault, checked_tolerance, compare
from trtcompat.errors import InputError


def normal(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape)


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def softmax(x):
    return np.exp(x) / np.exp(x).sum(-1, keepdims=True)


def rows_of_boxes_and_scores(logits):
    """As YOLOv8 has them, on an image with nothing in it."""
    return np.concatenate([640 * sigmoid(logits[:, :4]), sigmoid(logits[:, 4:] - 9)], axis=1)


def columns_of_boxes_and_scores(logits):
    return sigmoid(logits) * [640, 640, 640, 640, 1]


HEADS = {
    "logits": ((1, 5000), lambda x: 30 * x),
    "the same image twice": ((1, 5000), lambda x: np.repeat(x, 8, axis=0)),
    "probabilities": ((8, 1000), lambda x: softmax(5 * x)),
    "almost dead channels": ((2, 64, 8, 8), lambda x: 50 * np.maximum(x - 2.5, 0)),
    "rows": ((1, 84, 300), rows_of_boxes_and_scores),
    "columns": ((300, 5), columns_of_boxes_and_scores),
    "rounded pixels": ((3, 32, 32), lambda x: np.rint(255 * sigmoid(x))),
}


def rounded_and_exact(head, seed=0):
    """With the noise that FP16 layers leave in their logits."""
    shape, function = HEADS[head]
    logits = normal(*shape, seed=seed)
    noisy = logits + 2e-3 * normal(*shape, seed=seed + 1)
    return function(noisy).astype(np.float16).astype(np.float32), np.float32(function(logits))


@pytest.mark.parametrize("head", HEADS)
@settings(derandomize=True, max_examples=8, deadline=None, database=None)
@given(seed=st.integers(0, 1 << 16))
def test_rounding_passes(head, seed):
    assert compare(*rounded_and_exact(head, seed), 0.02).problem == ""


@pytest.mark.parametrize(
    ("head", "part", "factor", "where"),
    [
        ("rows", np.s_[:, 4:], 0, "in [:, 4:84, :]"),
        ("rows", np.s_[:, 17], 2, "in [:, 17, :]"),
        ("rows", np.s_[:, :, 250], 1.1, "in [:, :, 250]"),
        ("columns", np.s_[:, 4], 0, "in [:, 4]"),
        ("columns", np.s_[:, 4], 0.7, "in [:, 4]"),
        ("logits", np.s_[0, 1], -1, "[0, 1] is"),
        ("probabilities", np.s_[3], 0.9, "in [3, :]"),
    ],
)
def test_a_wrong_part_fails_and_is_named(head, part, factor, where):
    actual, expected = rounded_and_exact(head)
    actual[part] *= factor
    verdict = compare(actual, expected)
    assert (verdict.fault, where in verdict.problem) == (Fault.VALUES, True), verdict.problem


def test_a_few_noisier_tokens_pass_and_a_lost_one_does_not():
    """As in Whisper's encoder."""
    expected = normal(1500, 64)
    noise = 3e-3 * normal(1500, 64, seed=1)
    noise[[753, 1111]] *= 30
    noise[753, 9] = 0.8
    actual = expected + noise
    assert compare(actual, expected).problem == ""
    actual[900] = 0
    assert "in [900, :]" in compare(actual, expected, 0.015).problem


def test_one_wrong_value_in_a_million_fails():
    expected = normal(1000, 1000)
    actual = expected.copy()
    actual[5, 7] += 1
    assert "1 of 1000000 values; [5, 7] is" in compare(actual, expected).problem


def test_a_wrong_score_beside_one_box_fails():
    assert compare(np.float32([100, 200, 300, 400, 0]), np.float32([100, 200, 300, 400, 0.9])).fault


def test_classes_beside_boxes_are_exact():
    classes = np.arange(40.0, 80).reshape(-1, 1)
    expected = np.hstack([640 * sigmoid(normal(40, 4)), classes, np.full_like(classes, -1e4)])
    actual = expected * [1.001, 1.001, 1.001, 1.001, 1, 1]
    actual[:, 5] = -9984  # a mask, as BF16 holds it
    assert compare(actual, expected).problem == ""
    actual[:, 4] += 1
    assert "whole numbers differ in [:, 4]" in compare(actual, expected).problem


def test_one_wrong_map_among_many_fails():
    expected = np.random.default_rng(0).integers(1, 19, (200, 8, 8))
    actual = expected.copy()
    actual[::50, 0, 0] = 0  # a few ties that fell the other way
    assert compare(actual, expected).problem == ""
    actual[9] = 0
    assert "most values differ in [9, :, :]" in compare(actual, expected).problem


@pytest.mark.parametrize(
    ("actual", "expected", "problem"),
    [
        ([1.0, -np.inf], [1.0, -np.inf], ""),
        ([0.0], [0.0], ""),
        ([], [], ""),
        (2.001, 2.0, ""),
        (3.0, 2.0, "over the tolerance"),
        ([0.5], [0.0], "over the tolerance"),
        ([1.0, np.nan], [1.0, 2.0], "NaN or infinity differs in 1 of 2 values; [1] is nan"),
        ([np.inf], [-np.inf], "NaN or infinity differs"),
        ([1000, 2000], [1000, 2001], "over the tolerance"),
        ([2**60], [2**60 + 1], "over the tolerance"),
        ([True, False], [True, True], "over the tolerance"),
        ([2048.0, 10000.0, 21008.0], [2049.0, 10003.0, 21001.0], "whole numbers differ"),
        ([1.001e9, 2e9], [1e9, 2e9], ""),
        ([[1.0]], [1.0], "shape (1, 1), not (1,)"),
    ],
)
def test_special_cases(actual, expected, problem):
    found = compare(np.array(actual), np.array(expected)).problem
    assert found.startswith(problem) if problem else not found


def test_a_tolerance_of_zero_asks_for_the_same_values():
    values = normal(4, 4)
    assert compare(values, values, 0).fault is None
    assert compare(np.nextafter(values, 9), values, 0).fault is Fault.VALUES


@pytest.mark.parametrize("tolerance", [-1, float("nan"), float("inf"), "0.1"])
def test_a_senseless_tolerance_is_refused(tolerance):
    with pytest.raises(InputError, match="a relative error"):
        checked_tolerance(tolerance)
