"""Where Q/DQ layers go, and the engines built with them."""

import re
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import TensorProto as T
from onnx import numpy_helper

import trtcompat
from benchmarks.models import resnet18, tiny
from tests.builder import models
from tests.builder.models import feeds_for, normal, relative_error
from tests.builder.workbench import Workbench
from tests.support.models import efficient_nms, node, onnx_model, reference, relu
from trtcompat.builder import build_plan
from trtcompat.builder.editor import NetworkEditor
from trtcompat.builder.int8 import conversion
from trtcompat.builder.int8.cache import read_cache, write_cache
from trtcompat.builder.int8.conversion import find_scale, is_early_rtx
from trtcompat.builder.int8.sites import Sites
from trtcompat.builder.translation import is_quantized
from trtcompat.errors import BuildError

IMAGE = [2, 16, 8, 8]


def cases(table, on_gpu):
    """A real build takes seconds, so only one case runs there too."""
    return [pytest.param(c, marks=() if c == on_gpu else pytest.mark.simulated) for c in table]


def batches_for(model):
    return [feeds_for(model, seed) for seed in range(1, 9)]


def int8_error(model, **options):
    with trtcompat.build(
        model, precision="int8", calibration=batches_for(model), **options
    ) as engine:
        return error_against(model, engine.run(feeds_for(model)))


def error_against(model, outputs):
    return relative_error(outputs["y"], reference(model, feeds_for(model))["y"])


def sites_of(library, model):
    bench = Workbench(library, model)
    sites = Sites(NetworkEditor(library, bench.network))
    sites.parser = bench.parser
    return sites


def shortcuts_of(library, model):
    sites = sites_of(library, model)
    return [sites.names(read.tensor)[0] for read in sites.shortcuts(sites.products)]


def conv(source, result, **attributes):
    return node("Conv", [source, "w"], [result], **{"pads": [1] * 4, **attributes})


def convolutional(*nodes, inputs="x", opset=13, **constants):
    specs = [(name, T.FLOAT, IMAGE) for name in inputs]
    weights = normal(16, 16, 3, 3, deviation=0.1)
    return onnx_model(nodes, specs, [("y", T.FLOAT, None)], opset, w=weights, **constants)


def skip_on_early_rtx(library, lacking):
    if is_early_rtx(library):
        pytest.skip(f"{library} has no INT8 {lacking}")


@pytest.fixture
def int8_convolutions(library):
    skip_on_early_rtx(library, "convolutions")


SUMS = {
    "residual": ([conv("x", "c"), node("Add", ["x", "c"], ["s"]), conv("s", "y")], ["x"]),
    "projection": (
        [
            *(conv("x", "a"), conv("a", "c"), conv("x", "p")),
            *(node("Add", ["p", "c"], ["s"]), conv("s", "y")),
        ],
        ["p"],
    ),
    "after an activation": (
        [
            *(conv("x", "c"), node("Sigmoid", ["c"], ["g"]), node("Mul", ["c", "g"], ["m"])),
            *(node("Add", ["m", "x"], ["s"]), conv("s", "y")),
        ],
        ["x"],
    ),
    "other data": ([conv("x", "c"), node("Add", ["c", "b"], ["s"]), conv("s", "y")], []),
    "a refined output": ([conv("x", "c"), node("Add", ["c", "x"], ["y"])], []),
    "refined twice": (
        [
            *(conv("x", "c"), node("Add", ["c", "x"], ["s"])),
            *(conv("s", "d"), node("Add", ["d", "s"], ["y"])),
        ],
        [],
    ),
    "scores": (
        [
            *(conv("x", "c"), node("Add", ["c", "x"], ["s"])),
            *(node("Softmax", ["s"], ["p"]), conv("p", "y")),
        ],
        [],
    ),
}


@pytest.mark.parametrize("case", SUMS)
def test_only_a_true_residual_that_is_rounded_anyway_is_quantized(library, case):
    nodes, expected = SUMS[case]
    assert shortcuts_of(library, convolutional(*nodes, inputs="xb")) == expected


@pytest.mark.simulated
def test_coordinates_added_to_a_convolution_stay_exact(int8_convolutions):
    model = convolutional(conv("x", "c"), node("Add", ["c", "b"], ["y"]), inputs="xb")
    feeds = {"x": normal(*IMAGE), "b": np.abs(normal(*IMAGE, deviation=900))}
    with trtcompat.build(model, precision="int8", calibration=[feeds]) as engine:
        assert np.abs(engine.run(feeds)["y"] - reference(model, feeds)["y"]).max() < 0.1


UNEVEN = normal(32, 32) * np.float32(4 ** (np.arange(32) % 8))  # each column has its own size
PRODUCTS = {
    "plain": ([node("MatMul", ["x", "w"], ["y"])], UNEVEN),
    "transposed": ([node("Gemm", ["x", "w"], ["y"], transB=1)], UNEVEN.T),
    "behind a transpose": (
        [node("Transpose", ["w"], ["t"]), node("MatMul", ["x", "t"], ["y"])],
        UNEVEN.T,
    ),
    "behind a constant and an identity": (
        [
            node("Constant", [], ["c"], value=numpy_helper.from_array(UNEVEN)),
            node("Identity", ["c"], ["shared"]),
            node("MatMul", ["x", "shared"], ["y"]),
        ],
        UNEVEN,
    ),
    "on the left": (
        [node("Gemm", ["w", "x"], ["t"], transB=1), node("Transpose", ["t"], ["y"])],
        UNEVEN.T,
    ),
    "a pruned channel": ([node("MatMul", ["x", "w"], ["y"])], UNEVEN * (np.arange(32) != 3)),
}


@pytest.mark.parametrize("case", cases(PRODUCTS, on_gpu="behind a transpose"))
def test_weights_get_a_scale_for_each_channel_of_the_result(trt, case):
    nodes, weights = PRODUCTS[case]
    model = onnx_model(nodes, [("x", T.FLOAT, [16, 32])], [("y", T.FLOAT, None)], w=weights)
    with trtcompat.build(model, precision="int8", calibration=batches_for(model)) as engine:
        actual = engine.run(feeds_for(model))["y"]
    expected = reference(model, feeds_for(model))["y"]
    errors = np.linalg.norm(actual - expected, axis=0)
    assert np.all(errors <= 0.05 * np.linalg.norm(expected, axis=0))
    assert relative_error(actual, expected) > 2e-3


CONVOLUTIONS = {
    "residual": models.residual(),
    "deconvolution": tiny(),
    "uneven padding": convolutional(conv("x", "y", pads=[0, 1, 2, 0], strides=[2, 1])),
    "same padding": convolutional(
        node("Conv", ["x", "w"], ["y"], auto_pad="SAME_LOWER", strides=[2, 2])
    ),
    "groups": convolutional(
        node("Conv", ["x", "k", "b"], ["y"], group=4, dilations=[2, 1]),
        k=normal(16, 4, 3, 3),
        b=normal(16),
    ),
    "output padding": convolutional(
        node(
            "ConvTranspose", ["x", "w"], ["y"], strides=[2, 2], pads=[1] * 4, output_padding=[1, 1]
        )
    ),
    "opset 9 upsampling": convolutional(
        conv("x", "c"),
        node("Upsample", ["c", "factors"], ["y"], mode="linear"),
        opset=9,
        factors=np.float32([1, 1, 2, 2]),
    ),
}


@pytest.mark.parametrize("case", cases(CONVOLUTIONS, on_gpu="uneven padding"))
def test_convolutions_keep_their_meaning(int8_convolutions, case):
    assert 1e-3 < int8_error(CONVOLUTIONS[case]) < 3e-2


@pytest.mark.parametrize("model", [models.branches(), models.loop()], ids=["if", "loop"])
@pytest.mark.simulated
def test_branches_and_loops_stay_in_floating_point(library, model):
    assert [p.data.layer.name for p in sites_of(library, model).products] == ["product"]
    assert int8_error(model) < 5e-2


def test_engines_from_batches_and_from_their_cache_with_external_data(trt, tmp_path):
    model = models.perceptron(opset=11)
    path = models.save_with_external_data(model, tmp_path)
    options = {"precision": "int8", "calibration_cache": tmp_path / "scales.cache"}
    results = []
    for batches in (batches_for(model), None):
        with trtcompat.build(path, calibration=batches, **options) as engine:
            results.append(engine.run(feeds_for(model)))
    assert 2e-3 < error_against(model, results[0]) < 3e-2
    assert relative_error(results[1]["y"], results[0]["y"]) < 1e-3


@pytest.mark.gpu
def test_a_product_after_a_plugin_is_measured_and_quantized(trt, tmp_path):
    model, weights = onnx.load_from_string(efficient_nms()), normal(4, 32, deviation=1)
    model.graph.node.append(node("MatMul", ["kept", "w"], ["y"]))
    model.graph.initializer.append(numpy_helper.from_array(weights, "w"))
    model.graph.output.append(onnx.helper.make_tensor_value_info("y", T.FLOAT, [1, 4, 32]))
    boxes = [[[0, 0, 9, 9], [0, 0, 9, 254], [20, 20, 30, 127]]]
    feeds = {"boxes": boxes, "scores": [[[0.9], [0.1], [0.5]]]}
    options = {"calibration": [feeds], "calibration_cache": tmp_path / "scales.cache"}
    with trtcompat.build(model.SerializeToString(), precision="int8", **options) as engine:
        outputs = engine.run(feeds)
    assert read_cache(options["calibration_cache"].read_bytes())["kept"] == 1
    assert 1e-4 < relative_error(outputs["y"], outputs["kept"] @ weights) < 2e-2


@pytest.mark.slow
def test_a_cache_that_real_tensorrt_8_wrote_covers_the_whole_resnet(library):
    data = (Path(__file__).parent / "data" / "resnet18.trt-8.5.3.cache").read_bytes()
    scales = read_cache(data)
    assert write_cache(scales).splitlines() == data.splitlines()
    sites = sites_of(library, resnet18(1))
    shortcuts = sites.shortcuts(sites.products)
    assert (len(sites.products), len(shortcuts)) == (21, 8)
    reads = [product.data for product in sites.products] + shortcuts
    assert all(find_scale(scales, sites.names(read.tensor)) for read in reads)


@pytest.mark.simulated
def test_missing_scales_are_named_and_the_edits_are_undone(library):
    bench = Workbench(library, models.perceptron())
    assert bench.build(int8=True, scales={"x": 0.03}) is not None
    assert "no usable INT8 scale for ['active']" in bench.notes[0]
    assert not is_quantized(library, bench.network)


@pytest.mark.parametrize(
    ("model", "expected"),
    [(models.perceptron(), []), (CONVOLUTIONS["groups"], ["no INT8 convolutions"])],
    ids=["products", "convolution"],
)
@pytest.mark.versions("11.4")
@pytest.mark.simulated
def test_an_early_rtx_is_blamed_only_for_what_it_lacks(library, monkeypatch, model, expected):
    monkeypatch.setattr(conversion, "is_early_rtx", lambda library: True)
    bench = Workbench(library, model)
    bench.refusals = 1
    assert bench.build(int8=True, scales={"x": 0.03, "active": 0.03}) is None
    assert re.findall(r"no INT8 \w+", str(bench.notes)) == expected


def test_a_model_with_nothing_to_quantize_is_refused(trt):
    with pytest.raises(BuildError, match="INT8 does not apply"):
        int8_error(relu((2, 3)))


@pytest.mark.parametrize("precision", ["fp32", "fp16", "int8"])
@pytest.mark.simulated
def test_a_model_with_qdq_nodes_needs_no_calibration(trt, precision):
    nodes = [
        node("QuantizeLinear", ["x", "step", "zero"], ["integers"]),
        node("DequantizeLinear", ["integers", "step", "zero"], ["y"]),
    ]
    shape = [("x", T.FLOAT, [1, 4])], [("y", T.FLOAT, [1, 4])]
    model = onnx_model(nodes, *shape, step=np.float32(0.5), zero=np.int8(0))
    with trtcompat.build(model, precision=precision) as engine:
        assert engine.run({"x": [[0.1, 0.4, -1.2, 99]]})["y"].tolist() == [[0, 0.5, -1, 63.5]]


@pytest.mark.real_builder
def test_a_quantized_resnet_builds_or_is_refused_as_int8(rtx):
    options = {"precision": "int8", "calibration": [normal(1, 3, 224, 224)]}
    model = resnet18(1)
    if is_early_rtx(rtx):
        with pytest.raises(BuildError, match=r"(?s)lack int8 kernels.*TensorRT said"):
            build_plan(rtx, model, **options)
    else:
        assert build_plan(rtx, model, **options).nbytes < 0.35 * len(model)


@pytest.mark.real_builder
def test_fp16_beside_int8_converts_only_what_is_not_quantized(rtx):
    bench = Workbench(rtx, models.perceptron())
    plan = bench.build(half=True, int8=True, scales={"x": 0.03})
    assert plan is not None or is_early_rtx(rtx)  # those need a GPU for any INT8
    assert (bench.built_types["first"], bench.built_types["second"]) == ("FLOAT", "HALF")
