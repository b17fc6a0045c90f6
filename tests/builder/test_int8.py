"""Q/DQ graphs, and the engines built from them."""

from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import TensorProto as T
from onnx import numpy_helper
from packaging.version import Version

import trtcompat
from benchmarks.models import resnet18, tiny
from tests.builder import models
from tests.builder.models import feeds_for, normal, relative_error, run_as_written
from tests.builder.workbench import Workbench
from tests.support.models import node, onnx_model, reference, relu
from trtcompat.builder import build_plan
from trtcompat.builder.int8 import calibrate, quantize, read_cache, write_cache
from trtcompat.builder.model import OnnxModel
from trtcompat.errors import BuildError


def batches_for(model):
    return [feeds_for(model, seed) for seed in range(1, 9)]


def quantized(model):
    return quantize(OnnxModel(model), calibrate(OnnxModel(model), batches_for(model))).data


def quantized_tensors(model):
    nodes = onnx.load_from_string(model).graph.node
    return [node.input[0] for node in nodes if node.op_type == "QuantizeLinear"]


def error_against(model, outputs):
    return relative_error(outputs["y"], reference(model, feeds_for(model))["y"])


def predates_int8_convolutions(library):
    return library.name == "tensorrt_rtx" and Version(library.version) < Version("1.7")


@pytest.fixture
def int8_convolutions(library):
    if predates_int8_convolutions(library):
        pytest.skip("TensorRT-RTX has no INT8 convolutions before 1.7")


@pytest.mark.parametrize(
    "model",
    [models.perceptron(), models.perceptron(opset=11), models.residual(), tiny()],
    ids=["perceptron", "opset 11", "residual", "deconvolution"],
)
def test_the_graph_is_valid_and_close(model):
    result = quantized(model)
    onnx.checker.check_model(result, full_check=True)
    assert 1e-4 < error_against(model, {"y": run_as_written(result, feeds_for(model))}) < 3e-2


def test_data_weights_and_shortcuts_are_quantized_but_no_bias():
    assert quantized_tensors(quantized(models.residual())) == [
        *("x", "w1"),
        *("r1", "w2"),
        "r1",
        *("flat", "g"),
    ]


def test_weights_get_a_positive_scale_for_each_output_channel():
    model = models.after_product(
        node("Relu", ["product"], ["y"]), weights=np.diag([127, 0, 254, 1])
    )
    initializers = onnx.load_from_string(quantized(model)).graph.initializer
    arrays = {tensor.name: numpy_helper.to_array(tensor) for tensor in initializers}
    assert arrays["w_scale"][[0, 2]].tolist() == [1, 2]
    assert arrays["w_scale"].min() > 0
    assert arrays["w_zero_point"].tobytes() == bytes(4)


def test_weights_behind_constant_and_identity_nodes():
    model = onnx_model(
        [
            node("Constant", [], ["w"], value=numpy_helper.from_array(normal(4, 4))),
            node("Identity", ["w"], ["shared"]),
            node("MatMul", ["x", "shared"], ["y"]),
        ],
        [("x", T.FLOAT, [2, 4])],
        [("y", T.FLOAT, [2, 4])],
    )
    assert quantized_tensors(quantized(model)) == ["x", "shared"]


def test_a_scale_is_found_through_a_reshape_and_missing_ones_are_named(caplog):
    result = quantize(OnnxModel(models.residual()), {"x": 0.1, "pool": 0.1})
    assert quantized_tensors(result.data) == ["x", "w1", "flat", "g"]
    assert "no usable scale for ['r1']" in caplog.text


def test_a_cache_that_real_tensorrt_8_wrote_covers_the_whole_resnet(caplog):
    data = (Path(__file__).parent / "data" / "resnet18.trt-8.5.3.cache").read_bytes()
    scales = read_cache(data)
    assert write_cache(scales).splitlines() == data.splitlines()
    layers, shortcuts = 21, 8
    result = quantize(OnnxModel(resnet18(1)), scales)
    assert len(quantized_tensors(result.data)) == 2 * layers + shortcuts
    assert not caplog.text


def test_skipped_layers_stay_in_floating_point(caplog):
    model = OnnxModel(models.residual())
    scales = dict.fromkeys(("x", "r1", "flat"), 0.1)
    result = quantize(model, scales, skip={"node_of_c2", "node_of_y"})
    assert quantized_tensors(result.data) == ["x", "w1"]
    assert not caplog.text


def test_another_models_scales_are_refused():
    with pytest.raises(BuildError, match="cache is another model's"):
        quantize(OnnxModel(models.perceptron()), {"images": 0.1})


def test_a_model_with_nothing_to_quantize_is_refused():
    with pytest.raises(BuildError, match="INT8 does not apply"):
        quantize(OnnxModel(relu()), {"x": 0.1})


def test_engines_from_batches_and_from_their_cache(trt, tmp_path):
    model = models.perceptron()
    path = models.save_with_external_data(model, tmp_path)
    options = {"precision": "int8", "calibration_cache": tmp_path / "scales.cache"}
    expected = run_as_written(quantized(model), feeds_for(model))
    for batches in (batches_for(model), None):
        with trtcompat.build(path, calibration=batches, **options) as engine:
            outputs = engine.run(feeds_for(model))
        assert 2e-3 < error_against(model, outputs) < 3e-2
        assert relative_error(outputs["y"], expected) < 5e-3


def test_convolutional_engine(int8_convolutions):
    model = models.residual()
    with trtcompat.build(model, precision="int8", calibration=batches_for(model)) as engine:
        assert error_against(model, engine.run(feeds_for(model))) < 3e-2


@pytest.mark.parametrize("precision", ["fp32", "fp16", "int8"])
def test_a_model_with_qdq_nodes_needs_no_calibration(trt, precision):
    model = models.perceptron()
    with trtcompat.build(quantized(model), precision=precision) as engine:
        assert 2e-3 < error_against(model, engine.run(feeds_for(model))) < 3e-2


@pytest.mark.real_builder
def test_a_quantized_resnet_builds_or_is_refused_as_int8(rtx):
    options = {"precision": "int8", "calibration": [normal(1, 3, 224, 224)]}
    model = resnet18(1)
    if predates_int8_convolutions(rtx):
        with pytest.raises(BuildError, match=r"(?s)lack int8 kernels.*TensorRT said"):
            build_plan(rtx, model, **options)
    else:
        assert build_plan(rtx, model, **options).nbytes < 0.35 * len(model)


@pytest.mark.real_builder
def test_fp16_beside_int8_converts_only_what_is_not_quantized(rtx):
    bench = Workbench(rtx, quantize(OnnxModel(models.perceptron()), {"x": 0.03}).data)
    plan = bench.build(half=True)
    assert plan is not None or predates_int8_convolutions(rtx)  # those need a GPU for any INT8
    assert (bench.built_types["first"], bench.built_types["second"]) == ("FLOAT", "HALF")
