"""The layers that stay in floating point, since INT8 would spoil their answers."""

import numpy as np
import pytest
from onnx import TensorProto as T

import trtcompat
from tests.builder.models import feeds_for, normal, relative_error
from tests.builder.test_int8 import int8_error, sites_of
from tests.shim.building import old_style
from tests.shim.conftest import written_for  # noqa: F401
from tests.support.models import node, onnx_model, reference
from trtcompat.builder import build_plan
from trtcompat.builder.int8.conversion import is_early_rtx

pytestmark = pytest.mark.versions("8.6", "11.4")

WIDTH = 64
# As in a pretrained transformer, one feature dwarfs the rest, and its weights are small.
GAIN = np.float32([300] + [1] * (WIDTH - 1))


def by_variance(*squaring):
    return [
        *squaring,
        node("ReduceMean", ["square"], ["variance"], axes=[-1]),
        node("Sqrt", ["variance"], ["deviation"]),
        node("Div", ["rows", "deviation"], ["unit"]),
        node("Mul", ["unit", "gain"], ["normal"]),
    ]


NORMS = {
    "layer": [node("LayerNormalization", ["rows", "gain"], ["normal"])],
    "power": by_variance(node("Pow", ["rows", "two"], ["square"])),
    "product": by_variance(node("Mul", ["rows", "rows"], ["square"])),
}


def block(norm):
    """A convolutional stem, a patch embedding, and a transformer's feed-forward layers."""
    nodes = [
        node("Conv", ["x", "stem"], ["features"], name="stem"),
        node("Conv", ["features", "patch"], ["patches"], name="patch", strides=[2, 2]),
        node("Transpose", ["patches"], ["rows"], perm=[0, 2, 3, 1]),
        *NORMS[norm],
        node("MatMul", ["normal", "up"], ["wide"], name="expand"),
        node("Relu", ["wide"], ["hidden"]),
        node("MatMul", ["hidden", "down"], ["y"], name="project"),
    ]
    weights = {
        "stem": normal(16, 16, 1, 1),
        "patch": normal(WIDTH, 16, 2, 2),
        "up": normal(WIDTH, WIDTH) / GAIN[:, None],
        "down": normal(WIDTH, WIDTH),
        "gain": GAIN,
        "two": np.float32(2),
    }
    return onnx_model(nodes, [("x", T.FLOAT, [2, 16, 8, 8])], [("y", T.FLOAT, None)], 17, **weights)


@pytest.mark.parametrize("norm", NORMS)
def test_only_the_stem_of_a_transformer_is_quantized(library, norm, caplog):
    if norm == "layer" and not library.has("INormalizationLayer"):
        pytest.skip(f"{library} cannot parse LayerNormalization")
    sites = sites_of(library, block(norm))
    assert [product.data.layer.name for product in sites.products] == ["stem"]
    if library.name == "tensorrt":  # TensorRT-RTX 1.4 has no INT8 convolutions
        assert int8_error(block(norm)) < 0.04
        assert "3 layer(s), from 'patch' on, are not INT8" in caplog.text


@pytest.mark.versions("11.4")
def test_an_old_scripts_ranges_leave_a_transformer_alone(trt, written_for):  # noqa: F811
    trt8, model = written_for(8), block("power")
    builder, network, config = old_style.parse(trt8, model)
    config.set_flag(trt8.BuilderFlag.INT8)
    for layer in network:
        if layer.get_output(0).name in ("features", "normal", "hidden"):
            layer.get_output(0).dynamic_range = (-1000, 1000)
    outputs = old_style.run(builder.build_engine(network, config), feeds_for(model))
    assert relative_error(outputs["y"], reference(model, feeds_for(model))["y"]) < 0.01


@pytest.mark.parametrize(
    ("nodes", "matrix", "x"),
    [
        pytest.param(
            [node("MatMul", ["x", "matrix"], ["angles"]), node("Sin", ["angles"], ["y"])],
            [[1, 0.1, 0.01]],
            np.arange(0, 1000, 7).reshape(-1, 1),
            id="rotary angles",
        ),
        pytest.param(
            [node("MatMul", ["x", "matrix"], ["y"])],
            [[1.5, 0], [0, 1.5], [320, 240]],
            [[n, 640 - n, 1] for n in range(0, 640, 7)],
            id="points",
        ),
    ],
)
def test_positions_and_coordinates_stay_exact(trt, nodes, matrix, x):
    feeds, matrix = {"x": np.float32(x)}, np.float32(matrix)
    model = onnx_model(nodes, [("x", T.FLOAT, np.shape(x))], [("y", T.FLOAT, None)], matrix=matrix)
    with trtcompat.build(model, precision="int8", calibration=[feeds]) as engine:
        np.testing.assert_allclose(engine.run(feeds)["y"], reference(model, feeds)["y"], atol=0.01)


@pytest.mark.real_builder
@pytest.mark.parametrize("norm", NORMS)
def test_the_real_parsers_layers_are_recognized(rtx, norm):
    model = block(norm)
    assert [layer.name for layer in sites_of(rtx, model).spared] == ["patch", "expand", "project"]
    if not is_early_rtx(rtx):  # which has no INT8 convolution for the stem
        assert build_plan(rtx, model, precision="int8", calibration=[feeds_for(model)]).nbytes
