"""Replacing an engine's weights."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose

import trtcompat
from tests.support import models
from tests.support.models import T, node, noise

pytestmark = pytest.mark.versions("8.5", "11.4")
X = noise(1, 4, 6, 6)


def convolution(seed):
    weights = {"kernel": noise(8, 4, 3, 3, seed=seed), "bias": noise(8, seed=seed + 1)}
    nodes = [node("Conv", ["x", "kernel", "bias"], ["y"])]
    tensors = [("x", T.FLOAT, X.shape)], [("y", T.FLOAT, [1, 8, 4, 4])]
    return models.onnx_model(nodes, *tensors, **weights), weights


def check(y, model):
    assert_allclose(y, models.reference(model, {"x": X})["y"], atol=0.05)


@pytest.mark.parametrize("precision", ["fp32", "fp16"])
def test_every_way_to_run_sees_the_new_weights(stack, precision):
    (old, _), (new, weights) = convolution(1), convolution(5)
    engine = stack.load(stack.plan(old, precision=precision, refittable=True))
    with engine.runner() as runner:
        for _ in range(5):
            check(engine(X), old)
            check(runner.run({"x": X})["y"], old)
        in_flight = engine.map([{"x": X}] * 2)
        next(in_flight)
        engine.refit({name: array.astype(np.float64) for name, array in weights.items()})
        check(next(in_flight)["y"], old)
        for _ in range(5):
            check(engine(X), new)
            check(runner.run({"x": X})["y"], new)
    with pickle.loads(pickle.dumps(engine)) as copy:
        check(copy(X), new)


def test_bad_weights_change_nothing(stack):
    (old, _), (_, weights) = convolution(1), convolution(5)
    engine = stack.load(stack.plan(old, refittable=True))
    for bad, message in [
        ({**weights, "w": 1.0}, "no weights named 'w'.*'bias', 'kernel'"),
        ({**weights, "bias": noise(9)}, r"bias.*\(9,\).* do not fit"),
        (list(weights.values()), "dict by name"),
    ]:
        with pytest.raises(trtcompat.InputError, match=message):
            engine.refit(bad)
    check(engine(X), old)


def test_weights_of_another_floating_type_are_converted(stack):
    (old, _), (new, weights) = convolution(1), convolution(5)
    engine = stack.load(stack.plan(old, refittable=True))
    engine.refit({name: array.astype(np.float16) for name, array in weights.items()})
    check(engine(X), new)


def test_an_engine_that_is_not_refittable_says_so(stack):
    with pytest.raises(trtcompat.InputError, match="refittable=True"):
        stack.engine(models.linear(1)).refit({"w": noise(3, 2)})
