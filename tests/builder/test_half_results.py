"""FP16 engines against onnxruntime in FP32."""

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

import trtcompat
from benchmarks.models import resnet18, transformer
from tests.builder import models
from tests.builder.models import after_product, feeds_for, normal, relative_error
from tests.support.models import node, reference


@pytest.fixture
def converting(library):
    if not library.can.strongly_typed:
        pytest.skip("TensorRT's own FP16 flag decides here")


def half_errors(model, feeds, **options):
    with trtcompat.build(model, precision="fp16", **options) as engine:
        actual = engine.run(feeds)
    expected = reference(model, feeds)
    assert {name: array.dtype for name, array in actual.items()} == dict.fromkeys(expected, "f4")
    return max(relative_error(actual[name], expected[name]) for name in expected)


@pytest.mark.parametrize(
    "make", [models.perceptron, pytest.param(models.residual, marks=pytest.mark.simulated)]
)
def test_results_are_close(trt, make):
    assert half_errors(make(), feeds_for(make())) < 5e-3


@pytest.mark.versions("11.4")
@pytest.mark.parametrize(
    "make", [models.perceptron, models.image_layers, models.recurrent, models.branches, models.loop]
)
def test_results_are_rounded_but_close(converting, make):
    assert 1e-5 < half_errors(make(), feeds_for(make())) < 5e-3


@pytest.mark.versions("11.4")
@pytest.mark.parametrize(
    ("operator", "inputs"),
    [
        ("Mul", ["product", "product"]),
        ("ReduceL2", ["product"]),
        ("LayerNormalization", ["product", "ones"]),
        ("Softplus", ["product"]),
        ("Elu", ["product"]),
    ],
)
def test_large_values_do_not_overflow_inside_a_layer(converting, operator, inputs):
    last = node(operator, inputs, ["y"])
    model = after_product(last, weights=np.eye(4) * 1000, opset=17, ones=np.ones(4, np.float32))
    assert half_errors(model, feeds_for(model)) < 5e-3


def token_feeds(batch, length, vocabulary):
    random = np.random.default_rng(0)
    lengths = random.integers(1, length, (batch, 1))
    lengths[0] = 0  # a row of padding, whose softmax is NaN if the mask is narrowed
    mask = (np.arange(length) < lengths).astype(np.int64)
    return {"ids": random.integers(0, vocabulary, (batch, length)), "mask": mask}


@pytest.mark.versions("11.4")
@pytest.mark.parametrize(("opset", "embedding_scale"), [(17, 1), (13, 300)])
def test_masked_transformer(converting, opset, embedding_scale):
    model = transformer(2, 64, 512, opset, embedding_scale)
    profile = dict.fromkeys(("ids", "mask"), ((1, 8), (4, 16), (4, 32)))
    assert half_errors(model, token_feeds(4, 16, 512), profiles=profile) < 1e-2


@pytest.mark.gpu
def test_resnet_at_batch_32(converting):
    assert half_errors(resnet18(32), {"x": normal(32, 3, 224, 224, deviation=1)}) < 5e-3


@pytest.mark.gpu
@pytest.mark.parametrize(("precision", "limit"), [("fp32", 2e-3), ("fp16", 5e-3), ("bf16", 4e-2)])
@pytest.mark.parametrize("inputs", ["qkv", "qqq"])
def test_attention(converting, inputs, precision, limit):
    model = models.attention(inputs)
    random = np.random.default_rng(0)
    feeds = {name: random.standard_normal((1, 2, 8, 16), np.float32) for name in set(inputs)}
    with trtcompat.build(model, precision=precision) as engine:
        assert relative_error(engine.run(feeds)["y"], reference(model, feeds)["y"]) < limit


def test_a_refittable_engine_takes_fp32_weights_by_their_onnx_names(trt):
    model = onnx.load_from_string(models.residual())
    weights = {t.name: -1.5 * numpy_helper.to_array(t) for t in model.graph.initializer}
    for tensor in model.graph.initializer:
        tensor.CopyFrom(numpy_helper.from_array(weights[tensor.name], tensor.name))
    feeds = feeds_for(models.residual())
    with trtcompat.build(models.residual(), precision="fp16", refittable=True) as engine:
        engine.refit(weights)
        actual = engine.run(feeds)["y"]
    assert relative_error(actual, reference(model.SerializeToString(), feeds)["y"]) < 5e-3
