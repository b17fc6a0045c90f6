import numpy as np
import pytest

from tests.shim.building.old_style import add_profile, noise, parse, run, start
from tests.support import models
from tests.support.models import T, node, onnx_model
from trtcompat.backends.library import library_of

pytestmark = pytest.mark.versions("8.5", "10.16", "11.4")
emulated = pytest.mark.versions("10.16", "11.4")


def best_row(length):
    return onnx_model(
        [
            node("Gather", ["table", "ids"], ["rows"]),
            node("ArgMax", ["rows"], ["best"], axis=1, keepdims=0),
        ],
        [("ids", T.INT64, [length])],
        [("best", T.INT64, [length])],
        table=np.array([[0, 0, 1], [1, 0, 0], [0, 1, 0]], np.float32),
    )


def flattening(shape):
    """A model exported with a batch of one, which its Reshape repeats."""
    return onnx_model(
        [node("Reshape", ["x", "shape"], ["flat"]), node("Relu", ["flat"], ["y"])],
        [("x", T.FLOAT, [1, 2, 3])],
        [("y", T.FLOAT, ["rows", "columns"])],
        shape=np.array(shape),
    )


@pytest.mark.parametrize("length", [3, "n"])
def test_int64_inputs_and_outputs_are_int32(trt8, length, tmp_path):
    (tmp_path / "model.onnx").write_bytes(best_row(length))
    builder, network, config = start(trt8)
    assert trt8.OnnxParser(network, builder.logger).parse_from_file(str(tmp_path / "model.onnx"))
    assert network.get_input(0).dtype == network.get_output(0).dtype == trt8.int32
    if length == "n":
        add_profile(builder, config, ids=[(1,), (3,), (5,)])
    best = run(builder.build_engine(network, config), {"ids": np.array([2, 0, 1], np.int32)})[
        "best"
    ]
    assert (best.dtype, best.tolist()) == (np.int32, [1, 2, 0])


@pytest.mark.simulated
@pytest.mark.versions("11.4")
def test_a_script_for_10_keeps_int64_and_the_declared_order(trt, written_for):
    trt = written_for(10)
    builder, network, config = parse(trt, best_row(3))
    assert builder.build_engine_with_config(network, config).get_tensor_dtype("best") == trt.int64
    builder, network, config = parse(trt, models.subtract())
    assert list(builder.build_engine_with_config(network, config))[2:] == ["positive", "difference"]


def test_outputs_are_listed_as_they_are_computed(trt8):
    builder, network, config = parse(trt8, models.subtract())
    assert list(builder.build_engine(network, config)) == ["a", "b", "difference", "positive"]
    assert network.get_output(0).name == "positive"


@pytest.mark.simulated
@emulated
def test_a_failed_parse_is_explained_even_if_its_result_is_ignored(trt8, capfd):
    builder, network, config = start(trt8)
    assert not trt8.OnnxParser(network, builder.logger).parse(b"no model")
    assert builder.build_engine(network, config) is None
    said = capfd.readouterr().err
    assert "cannot parse the model" in said
    assert "has no output" in said


@pytest.mark.real_builder
@pytest.mark.parametrize(
    ("operator", "advice"), [("MadeUp", "standard operators"), ("RPROI_TRT", "is not part of")]
)
def test_a_missing_plugin_is_named(written_for, capfd, operator, advice):
    trt = written_for(8)
    spec = [("x", T.FLOAT, [1])], [("y", T.FLOAT, [1])]
    builder, network, _ = start(trt)
    parser = trt.OnnxParser(network, builder.logger)
    assert not parser.parse(onnx_model([node(operator, ["x"], ["y"])], *spec))
    said = capfd.readouterr().err
    assert f"plugin named {operator}" in said
    assert advice in said
    # TensorRT-RTX 1.4 would not look at a library.
    assert ("ctypes.CDLL" in said) == (operator == "MadeUp" and "Plugin not found" in said)


@pytest.mark.real_builder
def test_supports_model_answers_in_the_old_form(written_for):
    trt = written_for(8)
    builder, network, _ = start(trt)
    parser = trt.OnnxParser(network, builder.logger)
    assert parser.supports_model(models.subtract()) == (True, [([0, 1], True)])


@emulated
@pytest.mark.parametrize("shape", [(1, 6), (1, -1), (-1, 6)])
def test_tensorrt_6_takes_the_first_axis_for_the_batch(trt, written_for, shape):
    trt = written_for(6)
    if library_of(trt).can.bindings:
        pytest.skip("TensorRT 8 has implicit batch of its own, which its parser refuses")
    builder, network, _ = parse(trt, flattening(shape), flags=0)
    builder.max_batch_size = 4
    assert tuple(network.get_input(0).shape) == (2, 3)
    engine = builder.build_cuda_engine(network)
    assert (engine.max_batch_size, tuple(engine.get_binding_shape("y"))) == (4, (6,))
    x = noise(3, 2, 3)
    np.testing.assert_array_equal(run(engine, {"x": x}, 3)["y"], np.maximum(x, 0).reshape(3, 6))


def test_tensorrt_4_runs_onnx_in_batches_on_every_version(trt, written_for, tmp_path):
    written_for(4)
    from tensorrt.parsers import onnxparser

    (tmp_path / "model.onnx").write_bytes(flattening((1, 6)))
    parser = onnxparser.create_onnxparser(onnxparser.create_onnxconfig())
    parser.parse(str(tmp_path / "model.onnx"), trt.float32)
    builder = trt.infer.create_infer_builder(trt.infer.ConsoleLogger(trt.infer.LogSeverity.ERROR))
    builder.set_max_batch_size(4)
    x = noise(3, 2, 3)
    y = run(builder.build_cuda_engine(parser.get_trtnetwork()), {"x": x}, 3)["y"]
    np.testing.assert_array_equal(y, np.maximum(x, 0).reshape(3, 6))


@pytest.mark.simulated
@emulated
def test_a_model_that_loses_its_batch_axis_is_refused(trt, written_for, capfd):
    builder, network, _ = parse(written_for(6), flattening((3, 2)), flags=0)
    builder.max_batch_size = 4
    assert builder.build_cuda_engine(network) is None
    assert "'y' has the shape (3, 2)" in capfd.readouterr().err


@pytest.mark.simulated
@emulated
def test_onnx_without_the_explicit_batch_flag_is_taken_to_have_it(trt8, capfd):
    _, network, _ = parse(trt8, models.linear(2), flags=0)
    assert tuple(network.get_input(0).shape) == (2, 3)
    assert "--written-for" in capfd.readouterr().err
