"""Parsing, editing, building and loading."""

from pathlib import Path

import ml_dtypes
import numpy as np
import onnx
import pytest
from onnx import TensorProto as T

import trtcompat
from tests.support import models
from tests.support.models import node
from tests.testing.workbench import build_plan, errors_of, finish, infer, load, parse
from trtcompat.testing import simulate

BATCHES = {"x": [(1, 3), (2, 3), (4, 3)]}
X = np.array([[1, 2, 3]], np.float32)


def test_an_unknown_operator_is_a_missing_plugin(trt):
    model = models.onnx_model(
        [node("Mystery", ["x"], ["y"])], [("x", T.FLOAT, [1])], [("y", T.FLOAT, [1])]
    )
    _builder, _network, parser = parse(trt, model)
    error = parser.get_error(0)
    assert ("not supported" if trt.__name__ == "tensorrt_rtx" else "Plugin not") in error.desc()
    assert error.node() == 0


@pytest.mark.simulated
@pytest.mark.parametrize(
    ("operator", "types", "opset", "reason"),
    [
        ("Relu", T.FLOAT, 99, "Opset 99 is not simulated"),
        ("Erf", T.INT32, 9, "onnxruntime cannot simulate"),
    ],
)
def test_what_onnx_lacks_is_not_the_models_fault(trt, operator, types, opset, reason):
    ends = ([(name, types, [2])] for name in "xy")
    model = models.onnx_model([node(operator, ["x"], ["y"])], *ends, opset)
    with pytest.raises(NotImplementedError, match=reason):
        trtcompat.build(model)


def test_junk_does_not_parse(trt):
    _builder, _network, parser = parse(trt, b"junk")
    assert parser.get_error(0).code() == trt.ErrorCode.MODEL_DESERIALIZE_FAILED


@pytest.mark.simulated
@pytest.mark.versions("8.6")
def test_tensorrt_8_parses_into_explicit_batch_networks_only(trt):
    parser = trt.OnnxParser(trt.Builder(trt.Logger()).create_network(), trt.Logger())
    assert not parser.parse(models.relu())
    assert "EXPLICIT_BATCH" in str(parser.get_error(0))


def test_external_data_is_found_beside_the_model(trt, cuda, tmp_path):
    path, model = tmp_path / "model.onnx", onnx.load_from_string(models.linear(1))
    onnx.save(model, path, save_as_external_data=True, location="weights", size_threshold=0)
    assert parse(trt, path.read_bytes())[2].num_errors
    builder, network, _parser = parse(trt, path.read_bytes(), str(path))
    assert infer(cuda, load(trt, finish(builder, network)), x=X)["y"].tolist() == [[4, -1]]


@pytest.mark.parametrize("shapes", [None, {"z": BATCHES["x"]}, {"x": [(1, 4)] * 3}])
def test_a_dynamic_input_needs_a_profile_that_suits_it(trt, shapes):
    with errors_of(trt) as errors:
        assert build_plan(trt, models.relu(), shapes=shapes) is None
    assert "profile" in " ".join(errors)


def test_lengths_that_a_profile_fixes_are_static(trt):
    engine = load(trt, build_plan(trt, models.linear(), shapes={"x": [(2, 3)] * 3}))
    assert [tuple(engine.get_tensor_shape(name)) for name in "xy"] == [(2, 3), (2, 2)]


def test_an_engine_gives_an_outputs_shape_for_profile_0(trt):
    builder, network, _parser = parse(trt, models.linear())
    config, first = builder.create_builder_config(), builder.create_optimization_profile()
    first.set_shape("x", *[(1, 3)] * 3)
    config.add_optimization_profile(first)
    engine = load(trt, finish(builder, network, shapes={"x": [(4, 3)] * 3}, config=config))
    assert [tuple(engine.get_tensor_shape(name)) for name in "xy"] == [(-1, 3), (1, 2)]
    if hasattr(engine, "get_binding_shape"):
        assert [tuple(engine.get_binding_shape(index)) for index in (2, 3)] == [(4, 3), (4, 2)]


def test_output_shapes_follow_the_graph_and_not_the_declaration(trt, cuda):
    model = models.onnx_model(
        [node("Reshape", ["x", "flat"], ["y"])],
        [("x", T.FLOAT, ["n", 3])],
        [("y", T.FLOAT, ["a", "b"])],
        flat=np.array([1, -1], np.int64),
    )
    engine = load(trt, build_plan(trt, model, shapes=BATCHES))
    assert tuple(engine.get_tensor_shape("y")) == (1, -1)
    assert infer(cuda, engine, x=np.ones((4, 3), np.float32))["y"].shape == (1, 12)


@pytest.mark.simulated
@pytest.mark.versions("11.4")
def test_casts_retype_the_network_and_a_mismatch_fails_the_build(trt, cuda):
    builder, network, _parser = parse(trt, models.linear(1))
    (layer,) = [layer for layer in network if layer.type == trt.LayerType.MATRIX_MULTIPLY]
    for index in range(2):
        layer.set_input(index, network.add_cast(layer.get_input(index), trt.float16).get_output(0))
        assert bool(finish(builder, network)) == (index == 1)
    half = layer.get_output(0)
    assert half.dtype == trt.float16
    network.unmark_output(half)
    half.name, output = "half", network.add_cast(half, trt.float32).get_output(0)
    output.name = "y"
    network.mark_output(output)
    result = infer(cuda, load(trt, finish(builder, network)), x=X)["y"]
    assert (result.dtype, result.tolist()) == (np.float32, [[4, -1]])


@pytest.mark.simulated
@pytest.mark.versions("8.5", "10.16")
def test_weak_typing_lets_an_output_take_another_type(trt, cuda):
    builder, network, _parser = parse(trt, models.linear(1))
    network.get_output(0).dtype = trt.float16
    config = builder.create_builder_config()
    config.set_flag(trt.BuilderFlag.FP16)
    result = infer(cuda, load(trt, finish(builder, network, config=config)), x=X)["y"]
    assert (result.dtype, result.tolist()) == (np.float16, [[4, -1]])


@pytest.mark.simulated
@pytest.mark.versions("11.4")
@pytest.mark.parametrize(
    ("element_type", "dtype"),
    [(T.BFLOAT16, ml_dtypes.bfloat16), (T.BOOL, bool), (T.UINT8, np.uint8), (T.INT64, np.int64)],
)
def test_types_pass_in_and_out(trt, cuda, element_type, dtype):
    values = np.array([0, 1, 0, 1])
    for source, target, given in ((element_type, T.FLOAT, dtype), (T.FLOAT, element_type, "f4")):
        engine = load(trt, build_plan(trt, models.cast(source, target)))
        assert infer(cuda, engine, x=values.astype(given))["y"].tolist() == values.tolist()


@pytest.mark.simulated
@pytest.mark.versions("8.5")
def test_int8_needs_a_calibrator_and_drives_it(trt):
    class Calibrator(trt.IInt8EntropyCalibrator2):
        batches = iter([[1], [1], None])

        def read_calibration_cache(self):
            return None

        def get_batch(self, names):
            asked.append(names)
            return next(self.batches)

    builder, network, _parser = parse(trt, models.linear(1))
    config, asked = builder.create_builder_config(), []
    config.set_flag(trt.BuilderFlag.INT8)
    assert finish(builder, network, config=config) is None
    config.int8_calibrator = Calibrator()
    assert finish(builder, network, config=config)
    assert asked == [["x"]] * 3


@pytest.mark.parametrize(
    ("damage", "words"), [(lambda plan: plan[:-40], "size"), (lambda plan: b"x" + plan, "magic")]
)
def test_a_damaged_plan_is_refused_in_tensorrts_words(trt, damage, words):
    plan = bytes(build_plan(trt, models.relu((1, 3))))
    assert plan[:4] == {"8.5": b"ptrt", "1.4": b"vtrt"}.get(trt.__version__[:3], b"ftrt")
    with errors_of(trt) as errors:
        assert load(trt, damage(plan)) is None
    assert words in " ".join(errors).lower()


@pytest.mark.simulated
@pytest.mark.parametrize(
    ("built", "loaded", "words"),
    [("8.4", "8.5", "Version tag"), ("8.5", "8.6", "magicTag"), ("10.16", "11.4", "rebuild")],
)
def test_a_plan_of_another_version_is_refused(built, loaded, words):
    with simulate(built) as trt:
        plan = bytes(build_plan(trt, models.relu((1, 3))))
    with simulate(loaded) as trt, errors_of(trt) as errors:
        assert load(trt, plan) is None
    assert words in errors[0]


@pytest.mark.simulated
def test_a_stored_plan_without_the_optional_fields_runs():
    stored = Path(__file__).with_name("data") / "nonzero.simulated-8.5.format-1"
    with simulate("8.5"), trtcompat.load(stored) as engine:
        assert engine.run({"x": [0, 1, 0, 2]})["indices"].tolist() == [[1, 3]]


@pytest.mark.simulated
@pytest.mark.parametrize(("version", "parses"), [("8.5", True), ("10.16", True), ("11.4", False)])
def test_a_stock_plugin_parses_where_nvidia_ships_it(version, parses):
    leaky = node("LReLU_TRT", ["x"], ["y"], negSlope=0.5)
    model = models.onnx_model([leaky], [("x", T.FLOAT, [2])], [("y", T.FLOAT, [2])])
    with simulate(version) as trt:
        assert (parse(trt, model)[2].num_errors == 0) == parses
