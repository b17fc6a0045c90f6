"""keep_fp32, and calibration data that chooses the layers to keep."""

import ast
import logging

import numpy as np
import pytest

import trtcompat
from tests.builder.models import F, after_product, feeds_for, normal, perceptron, relative_error
from tests.support.models import node, onnx_model, reference
from trtcompat.cli.main import main
from trtcompat.comparison import compare

pytestmark = pytest.mark.versions("11.4")

WIDTH = 64


@pytest.fixture(autouse=True)
def _on_each_tensorrt(trt, caplog):
    caplog.set_level(logging.WARNING, "trtcompat")


@pytest.fixture
def converting(library):
    if not library.can.strongly_typed:
        pytest.skip("TensorRT's own flag may choose FP32 by itself")


def between_products(*nodes, **constants):
    """The nodes lead from a to b."""
    return onnx_model(
        [
            node("MatMul", ["x", "w"], ["a"], name="first"),
            *nodes,
            node("MatMul", ["b", "w"], ["c"], name="second"),
            node("Relu", ["c"], ["d"], name="relu"),
            node("MatMul", ["d", "w"], ["y"], name="third"),
        ],
        [("x", F, [WIDTH, WIDTH])],
        [("y", F, [WIDTH, WIDTH])],
        w=normal(WIDTH, WIDTH, deviation=WIDTH**-0.5),
        **constants,
    )


def overflowing():
    return between_products(
        node("MatMul", ["a", "up"], ["huge"], name="/block/up"),
        node("MatMul", ["huge", "down"], ["b"], name="/block/down"),
        up=normal(WIDTH, WIDTH, deviation=1e4),
        down=normal(WIDTH, WIDTH, deviation=1e-4),
    )


def cancelling():
    """The signal rides on an offset for a while, which leaves FP16 few digits for it."""
    return between_products(
        node("Add", ["a", "offset"], ["raised"], name="raise"),
        node("Relu", ["raised"], ["carried"], name="carry"),
        node("Sub", ["carried", "offset"], ["b"], name="lower"),
        offset=np.float32(1024),
    )


def problem(model, precision="fp16", **options):
    feeds, tolerance = feeds_for(model, seed=2), 0.04 if precision == "bf16" else 0.01
    with trtcompat.build(model, precision=precision, **options) as engine:
        return compare(engine.run(feeds)["y"], reference(model, feeds)["y"], tolerance).problem


def kept(caplog):
    return ast.literal_eval(caplog.messages[-1].partition("keep_fp32=")[2])


def test_layers_that_overflow_are_found_and_named(converting, caplog):
    model = overflowing()
    assert "NaN or infinity" in problem(model)
    assert problem(model, calibration=[feeds_for(model)]) == ""
    assert kept(caplog) == ["/block/up", "/block/down"]
    assert problem(model, keep_fp32=kept(caplog)) == ""


def test_the_fewest_layers_that_lose_the_answer_are_found(library, converting, caplog):
    """In BF16, which is coarser than the TF32 that TensorRT-RTX uses for any FP32 product."""
    model = between_products(
        node("Add", ["a", "offset"], ["raised"], name="raise"),
        node("MatMul", ["raised", "same"], ["carried"], name="carry"),
        node("Sub", ["carried", "offset"], ["b"], name="lower"),
        offset=np.float32(64),
        same=np.float32(np.eye(WIDTH)[::-1]),
    )
    assert "over the tolerance" in problem(model, precision="bf16")
    assert problem(model, precision="bf16", calibration=iter([feeds_for(model)["x"]])) == ""
    # TensorRT-RTX does not round between a narrow layer and the cast that widens its result.
    assert kept(caplog) == (["carry"] if library.name == "tensorrt_rtx" else ["raise", "carry"])


@pytest.mark.simulated
@pytest.mark.parametrize("make", [overflowing, cancelling])
def test_calibration_gives_the_answers_of_fp32(make):
    assert problem(make(), calibration=[feeds_for(make())]) == ""


@pytest.mark.simulated
def test_a_sound_model_keeps_no_layer(caplog):
    assert problem(perceptron(), calibration=[feeds_for(perceptron())]) == ""
    assert caplog.messages == []


def test_a_tolerance_out_of_reach_fails_the_build(converting):
    model = after_product(node("Relu", ["product"], ["y"]))
    with pytest.raises(trtcompat.BuildError, match=r"cannot reach the tolerance.*output 'y'"):
        problem(model, precision="bf16", calibration=[feeds_for(model)], tolerance=1e-5)


@pytest.mark.simulated
@pytest.mark.parametrize("patterns", [["/block/*"], "/block/*", ["huge", "b"]])
def test_keep_fp32_takes_patterns_of_layers_or_their_outputs(patterns):
    assert problem(overflowing(), keep_fp32=patterns) == ""


@pytest.mark.parametrize("operator", ["MatMul", "Conv"])
def test_a_kept_layer_feeds_a_narrow_one(converting, operator):
    """TensorRT-RTX builds this as it stands, and then cannot create a context."""
    shape, kernel = (1, 16, 16, 16), (16, 16, 1, 1) if operator == "Conv" else (16, 16)
    model = onnx_model(
        [
            node(operator, ["x", "w"], ["a"], name="kept"),
            node("Tanh", ["a"], ["b"]),
            node(operator, ["b", "w"], ["y"]),
        ],
        [("x", F, shape)],
        [("y", F, shape)],
        w=normal(*kernel),
    )
    assert problem(model, keep_fp32="kept") == ""


@pytest.mark.versions("8.5")
def test_a_weakly_typed_tensorrt_obeys_keep_fp32(library):
    if library.can.strongly_typed:
        pytest.skip("here the pass obeys it")
    assert problem(overflowing(), keep_fp32=["/block/*"]) == ""


def test_bf16_has_the_range_and_fewer_digits(converting):
    model = overflowing()
    with trtcompat.build(model, precision="bf16") as engine:
        actual = engine.run(feeds_for(model))["y"]
    assert actual.dtype == np.float32
    assert 1e-3 < relative_error(actual, reference(model, feeds_for(model))["y"]) < 4e-2


@pytest.mark.simulated
@pytest.mark.versions("8.5")
def test_bf16_is_refused_where_tensorrt_has_none():
    with pytest.raises(trtcompat.BuildError, match="has no BF16"):
        trtcompat.build(perceptron(), precision="bf16")


@pytest.mark.simulated
@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"keep_fp32": ["block/up"]}, "matches no layer.*'/block/up'"),
        ({"keep_fp32": [3]}, "a list of names"),
        ({"keep_fp32": ["*"], "precision": "fp32"}, "keep_fp32 is only for"),
        ({"tolerance": 0.1}, "Give calibration too"),
        ({"tolerance": -1, "calibration": []}, "a relative error"),
        ({"calibration": []}, "no calibration batches"),
        ({"calibration_cache": "scales"}, "calibration_cache is only for precision 'int8'"),
    ],
)
def test_bad_options_are_refused(options, words):
    with pytest.raises(trtcompat.InputError, match=words):
        problem(overflowing(), **options)


@pytest.mark.simulated
@pytest.mark.parametrize(
    "options", ["--calibration x.npy --tolerance 0.02", "--keep-fp32 /block/*"]
)
def test_the_command_has_both_options(tmp_path, monkeypatch, options):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "model.onnx").write_bytes(overflowing())
    np.save("x.npy", feeds_for(overflowing())["x"])
    assert main(f"build model.onnx --precision fp16 {options}".split()) == 0
    assert main(["verify", "model.engine", "model.onnx"]) == 0
