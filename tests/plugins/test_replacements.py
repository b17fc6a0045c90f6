"""The replacements against the real plugins of TensorRT 8.5.3."""

import numpy as np
import pytest

from tests.plugins import calling
from tests.plugins.cases import CASES, Case, noise
from tests.plugins.record import recorded

pytestmark = [pytest.mark.versions("11.4"), pytest.mark.usefixtures("without_plugins")]
#: Between them they use every operation. The others add nothing but time for the second route.
BY_HAND = [
    "efficient, centred anchors",
    "efficient, logits",
    "onnx, an empty image",
    "batched, static",
    *("batch tile", "coordinates", "crop, any batch", "gelu, bias", "group norm", "split gelu"),
    *("resize, by a fraction", "scatter", "anchors, oblong", "disentangled", "roi, adaptive"),
]
#: A real build takes seconds.
ALSO_ON_A_GPU = [*BY_HAND, "efficient, detector for mAP", "batched, detector"]


def assert_same(name, outputs):
    for ours, theirs in zip(outputs, recorded(name)):
        if name.startswith("ssd") and ours.dtype == np.int32:  # the plugin calls it FP32
            theirs = theirs.view(np.int32)
        assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype)
        if name == "onnx, two images":  # the plugin mixes the images' rows as its threads run
            ours, theirs = np.unique(ours, axis=0), np.unique(theirs, axis=0)
        tolerance = 4e-3 if calling.has_halves(CASES[name]) else 2e-5
        np.testing.assert_allclose(ours, theirs, rtol=tolerance, atol=tolerance)


def marked(names):
    simulated = pytest.mark.simulated
    return [pytest.param(name, marks=() if name in ALSO_ON_A_GPU else simulated) for name in names]


# The parser takes ScatterND for ONNX's own operator.
@pytest.mark.parametrize("name", marked(name for name in CASES if name != "scatter"))
def test_an_onnx_node_gives_what_the_plugin_gave(trt, name):
    assert_same(name, calling.through_onnx(CASES[name]))


@pytest.mark.slow
@pytest.mark.parametrize("name", marked(BY_HAND))
def test_add_plugin_v2_gives_what_the_plugin_gave(trt8, name):
    assert_same(name, calling.by_hand(trt8, CASES[name]))


def standardized(x, axes, epsilon):
    return (x - x.mean(axes, keepdims=True)) / np.sqrt(x.var(axes, keepdims=True) + epsilon)


X, SCALE, BIAS = noise(2, 4, 3, 2), noise(4, seed=1), noise(4, seed=2)
CHANNELS = (slice(None), None, None)
INSTANCES = standardized(X, (2, 3), 0.01) * SCALE[CHANNELS] + BIAS[CHANNELS]
GROUPS = standardized(X.reshape(2, 2, -1), 2, 0.01).reshape(X.shape)
WHOLE = X / np.sqrt((X * X).sum((1, 2, 3), keepdims=True))
INSTANCE_FIELDS = {"epsilon": 0.01, "scales": SCALE, "bias": BIAS}
TOKENS, RESIDUAL = noise(2, 6, 4), noise(2, 6, 4, seed=3)
ANCHORS = noise(2, 2, 8, 6)
REGION = 1 / (1 + np.exp(-ANCHORS))
REGION[:, :, 2:4] = ANCHORS[:, :, 2:4]
REGION[:, :, 5:] = np.exp(ANCHORS[:, :, 5:]) / np.exp(ANCHORS[:, :, 5:]).sum(2, keepdims=True)
#: Most of these need cuDNN, cuBLAS or implicit batch, or differ from the source in 8.5.3.
FROM_THE_SOURCE = {
    "clip": (Case("Clip_TRT", [X], {"clipMin": -0.5, "clipMax": 0.75}), X.clip(-0.5, 0.75)),
    "leaky": (Case("LReLU_TRT", [X], {"negSlope": 0.1}), np.maximum(X, X * 0.1)),
    "region": (
        Case("Region_TRT", [ANCHORS.reshape(2, 16, 2, 3)], {"num": 2, "coords": 4, "classes": 3}),
        REGION.reshape(2, 16, 2, 3),
    ),
    "sequence to image": (
        Case("SeqLen2Spatial", [TOKENS, BIAS, RESIDUAL, X]),
        (TOKENS + BIAS + RESIDUAL).transpose(0, 2, 1).reshape(X.shape),
    ),
    "instance norm": (Case("InstanceNormalization_TRT", [X], INSTANCE_FIELDS), INSTANCES),
    "instance norm, leaky": (
        Case("InstanceNormalization_TRT", [X], {**INSTANCE_FIELDS, "relu": 1, "alpha": 0.1}),
        np.maximum(INSTANCES, INSTANCES * 0.1),
    ),
    "group normalization": (
        Case("GroupNormalizationPlugin", [X, SCALE, BIAS], {"eps": 0.01, "num_groups": 2}),
        GROUPS * SCALE[CHANNELS] + BIAS[CHANNELS],
    ),
    "layer norm": (
        Case("LayerNorm", [TOKENS, SCALE, BIAS], {"epsilon": 0.01}, dynamic=True),
        standardized(TOKENS, 2, 0.01) * SCALE + BIAS,
    ),
    "layer norm, two axes": (
        Case("LayerNorm", [TOKENS, *RESIDUAL], {"epsilon": 0.01, "axis": 1}),
        standardized(TOKENS, (1, 2), 0.01) * RESIDUAL[0] + RESIDUAL[1],
    ),
    "normalize, by channel": (
        Case("Normalize_TRT", [X], {"weights": SCALE}),
        X / np.sqrt((X * X).sum(1, keepdims=True)) * SCALE[CHANNELS],
    ),
    "normalize, across": (
        Case("Normalize_TRT", [X], {"weights": SCALE, "acrossSpatial": 1}),
        WHOLE / SCALE[CHANNELS],
    ),
    "flatten": (
        Case("FlattenConcat_TRT", [X, -X[:, :1]], {"axis": 1, "ignoreBatch": 0}),
        np.concatenate([X, -X[:, :1]], 1).reshape(2, -1, 1, 1),
    ),
}


@pytest.mark.parametrize("name", FROM_THE_SOURCE)
def test_a_plugin_without_a_recording_follows_nvidias_source(trt, name):
    case, expected = FROM_THE_SOURCE[name]
    np.testing.assert_allclose(calling.through_onnx(case)[0], expected, rtol=1e-4, atol=1e-5)


@pytest.mark.simulated
def test_class_agnostic_boxes_suppress_other_classes(trt):
    boxes = np.float32([[[0, 0, 4, 4], [0, 0, 4, 3]]])
    scores = np.float32([[[0.9, 0], [0, 0.8]]])
    for agnostic, count in ((0, 2), (1, 1)):
        case = Case("EfficientNMS_TRT", [boxes, scores], {"class_agnostic": agnostic}, 4)
        assert calling.through_onnx(case)[0].item() == count
