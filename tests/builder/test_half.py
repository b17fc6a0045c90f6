"""What the FP16 pass does to a network, on the real builder."""

import logging
import re

import numpy as np
import pytest

from benchmarks.models import resnet18, transformer
from tests.builder import models
from tests.builder.models import after_product, normal
from tests.builder.workbench import Workbench
from tests.support.models import node, onnx_model, relu
from trtcompat.builder import build_plan
from trtcompat.errors import BuildError

pytestmark = pytest.mark.real_builder


@pytest.mark.slow
def test_resnet_plan_shrinks(rtx):
    model = resnet18(32)
    assert build_plan(rtx, model, precision="fp16").nbytes < 0.65 * build_plan(rtx, model).nbytes


@pytest.mark.parametrize(
    "model",
    [
        pytest.param(models.image_layers(), id="image layers"),
        pytest.param(models.recurrent("LSTM"), id="LSTM"),
        pytest.param(models.recurrent("GRU", "bidirectional"), id="bidirectional GRU"),
        pytest.param(models.branches(), id="If"),
        pytest.param(models.loop(), id="Loop"),
    ],
)
def test_every_product_is_half_and_io_is_kept(rtx, model):
    bench = Workbench(rtx, model)
    layers = [bench.network.get_layer(index) for index in range(bench.network.num_layers)]
    products = [x.name for x in layers if x.type.name in ("CONVOLUTION", "MATRIX_MULTIPLY")]
    declared = bench.io()
    assert bench.build(half=True) is not None
    assert {bench.built_types[name] for name in products} == {"HALF"}
    assert bench.built_io == declared
    assert bench.notes == []


@pytest.mark.slow
def test_transformer_with_dynamic_shapes_shrinks(rtx):
    model = transformer(layers=1, width=256, vocabulary=2048, opset=13)
    profile = dict.fromkeys(("ids", "mask"), ((1, 8), (2, 16), (4, 32)))
    half, full = (build_plan(rtx, model, precision=p, profiles=profile) for p in ("fp16", "fp32"))
    assert half.nbytes < 0.8 * full.nbytes


@pytest.mark.parametrize(
    ("operator", "inputs", "constant", "expected"),
    [
        ("Relu", ["product"], 0, "HALF"),
        ("Add", ["product", "c"], 2, "HALF"),
        ("Add", ["product", "c"], -1e9, "FLOAT"),
        ("Add", ["product", "c"], 1e-12, "FLOAT"),
        ("Add", ["product", "c"], 2049, "FLOAT"),
        ("Add", ["product", "c"], -np.inf, "HALF"),
        ("Add", ["product", "x"], 0, "FLOAT"),
        ("Clip", ["product", "c"], 0, "HALF"),
        ("Clip", ["product", "c"], 1e-10, "FLOAT"),
        ("Clip", ["product", "", "c"], 1 - 1e-6, "FLOAT"),
        ("Erf", ["product"], 0, "HALF"),
        ("Mul", ["product", "product"], 0, "FLOAT"),
        ("Pow", ["product", "c"], 2, "FLOAT"),
        ("Exp", ["product"], 0, "FLOAT"),
        ("ReduceSum", ["product"], 0, "FLOAT"),
    ],
)
def test_only_what_cannot_overflow_follows_a_product(rtx, operator, inputs, constant, expected):
    model = after_product(
        node(operator, inputs, ["next"], name="next"),
        node("Add", ["next", "product"], ["sum"]),
        node("MatMul", ["sum", "w"], ["y"]),
        c=np.float32(constant),
    )
    bench = Workbench(rtx, model)
    assert bench.build(half=True) is not None
    assert (bench.built_types["product"], bench.built_types["next"]) == ("HALF", expected)


@pytest.mark.parametrize(("radius", "expected"), [(1, "HALF"), (1000, "FLOAT")])
def test_a_rotary_embedding_is_narrow_and_its_angles_are_not(rtx, radius, expected):
    model = after_product(
        node("Cos", ["x"], ["cos"], name="cos"),
        node("Mul", ["cos", "radius"], ["scaled"]),
        node("Mul", ["product", "scaled"], ["turned"], name="turn"),
        node("MatMul", ["turned", "w"], ["y"]),
        radius=np.float32(radius),
    )
    bench = Workbench(rtx, model)
    assert bench.build(half=True) is not None
    assert (bench.built_types["cos"], bench.built_types["turn"]) == ("FLOAT", expected)


@pytest.mark.parametrize("precision", ["fp32", "fp16", "bf16"])
@pytest.mark.parametrize("inputs", ["qkv", "qqq"])
def test_attention_builds(rtx, inputs, precision):
    assert build_plan(rtx, models.attention(inputs), precision=precision).nbytes > 0


@pytest.mark.parametrize("model", [models.image_layers, models.recurrent, models.perceptron])
def test_bf16_goes_through_the_same_pass(rtx, model):
    bench = Workbench(rtx, model())
    declared = bench.io()
    assert bench.build(bfloat16=True) is not None
    types = set(bench.built_types.values())
    assert ("BF16" in types, "HALF" in types, bench.built_io) == (True, False, declared)


def test_pins(rtx):
    float32, float16 = rtx.trt.float32, rtx.trt.float16
    model = after_product(
        node("MatMul", ["product", "w"], ["again"], name="again"),
        node("Abs", ["again"], ["y"], name="abs"),
    )
    bench = Workbench(rtx, model)

    def types(**pins):
        assert bench.build(half=True, **pins) is not None
        return [bench.built_types[name] for name in ("product", "again", "abs")]

    assert types() == ["HALF", "HALF", "FLOAT"]
    assert types(layer_precisions={"product": float32}) == ["FLOAT", "HALF", "FLOAT"]
    assert types(output_types={"again": float32}) == ["HALF", "FLOAT", "FLOAT"]
    assert types(layer_precisions={"abs": float16}) == ["HALF", "HALF", "HALF"]


@pytest.mark.parametrize(("model", "kept"), [(models.perceptron, "first"), (models.residual, "c1")])
def test_a_kept_product_is_not_fused_with_a_narrowing_cast(rtx, caplog, model, kept):
    """Such a kernel builds, and on a GPU does not compile."""

    def list_kernels(config):
        config.profiling_verbosity = rtx.trt.ProfilingVerbosity.DETAILED

    with caplog.at_level(logging.DEBUG, "trtcompat"):
        build_plan(rtx, model(), precision="fp16", keep_fp32=kept, configure=list_kernels)
    fused = re.findall(r"LayerType: runtime_fusion.*", caplog.text)
    types = [re.findall(r"Datatype: (\w+)", kernel) for kernel in fused]
    assert types
    assert ("Float", "Half") not in [(each[0], each[-1]) for each in types]


def test_an_unused_layer_keeps_its_types(rtx):
    bench = Workbench(rtx, models.residual())
    kernel = normal(3, 16, 1, 1)
    bench.network.add_convolution_nd(bench.network[0].get_output(0), 3, (1, 1), kernel)
    assert bench.build(half=True) is not None


def test_layers_added_after_parsing_are_converted(rtx):
    bench = Workbench(rtx, relu((1, 2, 4, 4)))
    kernel = normal(3, 2, 1, 1)
    added = bench.network.add_convolution_nd(bench.network.get_output(0), 3, (1, 1), kernel)
    added.name = added.get_output(0).name = "added"
    bench.network.mark_output(added.get_output(0))
    assert bench.build(half=True) is not None
    assert bench.built_types["added"] == "HALF"
    assert bench.built_io == [("x", "FLOAT"), ("y", "FLOAT"), ("added", "FLOAT")]
    np.testing.assert_array_equal(added.kernel, kernel.ravel())


@pytest.mark.parametrize("model", [models.image_layers, models.recurrent, models.branches])
def test_the_network_builds_in_fp32_afterwards(rtx, model):
    bench = Workbench(rtx, model())
    before = bench.layer_types()
    assert bench.build(half=True) is not None
    assert bench.build() is not None
    assert {name: bench.built_types[name] for name in before} == before


def test_loops_stay_fp32_if_tensorrt_refuses_them_in_fp16(rtx):
    bench = Workbench(rtx, models.recurrent())
    layers = [bench.network.get_layer(index) for index in range(bench.network.num_layers)]
    products = [layer.name for layer in layers if layer.type.name == "MATRIX_MULTIPLY"]
    bench.refusals = 1
    assert bench.build(half=True) is not None
    assert [bench.built_types[name] for name in products] == ["FLOAT", "FLOAT", "FLOAT", "HALF"]
    assert "loops in FP16, so they run in FP32" in bench.notes[0]


def test_a_refusal_is_not_answered_with_fp32(rtx):
    bench = Workbench(rtx, models.perceptron())
    bench.refusals = 1
    assert bench.build(half=True) is None


def test_weights_beyond_fp16_fail_the_build(rtx):
    model = after_product(node("Relu", ["product"], ["y"]), weights=np.eye(4) * 1e6)
    with pytest.raises(BuildError, match=r"weights of 'product' lie outside its range.*FP32"):
        build_plan(rtx, model, precision="fp16")


def test_a_network_with_nothing_to_convert_says_so(rtx):
    bench = Workbench(rtx, relu((1, 3)))
    assert bench.build(half=True) is not None
    assert "no layer runs in FP16" in bench.notes[0]


@pytest.mark.parametrize("precision", ["half", "bfloat16"])
@pytest.mark.parametrize("last", [node("Identity", ["g"], ["a"]), node("Cast", ["g"], ["a"], to=1)])
def test_torchs_masked_attention_builds(rtx, precision, last):
    shape = [1, 2, 16, 16]
    nodes = [
        node("MatMul", ["q", "k"], ["scores"]),
        node("Add", ["scores", "mask"], ["masked"]),
        node("Softmax", ["masked"], ["p"]),
        node("IsNaN", ["p"], ["empty"]),
        node("Where", ["empty", "zero", "p"], ["g"]),
        last,
        node("MatMul", ["a", "v"], ["y"], name="product"),
    ]
    mask = np.triu(np.full(shape, np.finfo(np.float32).min, np.float32), 1)
    ends = [(name, 1, shape) for name in "qkv"], [("y", 1, shape)]
    bench = Workbench(rtx, onnx_model(nodes, *ends, mask=mask, zero=np.float32(0)))
    assert bench.build(**{precision: True}) is not None
    assert bench.built_types["product"] != "FLOAT"
