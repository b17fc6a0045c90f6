"""Engines that only some TensorRTs can build."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import trtcompat
from tests.support import models
from tests.support.models import T, batches, node, noise
from tests.support.stack import graph_launches
from trtcompat.execution import execution_context


def needs_data_dependent_shapes(stack):
    if stack.library.can.compiles_at_run_time or not stack.library.can.tensors:
        pytest.skip(f"{stack.library} cannot build data-dependent shapes")


def needs_to_run_data_dependent_shapes(stack):
    needs_data_dependent_shapes(stack)
    if stack.api == "bindings":
        pytest.skip("binding indices cannot run data-dependent shapes")


def test_data_dependent_output_shapes(stack):
    needs_data_dependent_shapes(stack)
    engine = stack.engine(models.nonzero(), batches(1, 4, 1000, rest=()))
    if stack.api == "bindings":
        with pytest.raises(trtcompat.InputError, match=r"'indices' depends on the data.*tensors"):
            engine.run({"x": noise(4)})
        return
    cases = [[0, 1, 0, 2], [3, 3, 3, 3], [0, 0, 0, 0], [0, 0, 5, 0], [1] * 1000, [0, 7], [2] * 300]
    feeds = [{"x": np.array(case, np.float32)} for case in cases]
    for results in (map(engine.run, feeds), engine.map(feeds), engine.map(feeds, on_device=True)):
        for feed, outputs in zip(feeds, results):
            assert np.asarray(outputs["indices"]).tolist() == [np.flatnonzero(feed["x"]).tolist()]
            assert_array_equal(outputs["negated"], -feed["x"])
    with engine.runner() as runner:
        for n in (3, 700, 3):
            assert runner.run({"x": np.ones(n)})["indices"].tolist() == [list(range(n))]
    assert engine.layer_times({"x": np.ones(900)}, runs=1)


def test_a_data_dependent_output_may_index_every_element_of_a_large_input(stack):
    needs_to_run_data_dependent_shapes(stack)
    length = 5 << 20  # its indices take more than the least room that an output gets
    engine = stack.engine(models.nonzero(), batches(1, 4, length, rest=()))
    for n in (4, length):
        assert_array_equal(engine.run({"x": np.ones(n, np.float32)})["indices"][0], np.arange(n))


def test_indices_of_a_tensor_that_is_larger_than_any_input(stack):
    needs_to_run_data_dependent_shapes(stack)
    nodes = [node("Transpose", ["x"], ["t"]), node("Equal", ["x", "t"], ["same"])]
    nodes.append(node("NonZero", ["same"], ["y"]))
    side = 1500  # the indices of all its pairs take more than the least room
    model = models.onnx_model(nodes, [("x", T.FLOAT, [1, side])], [("y", T.INT64, [2, "n"])])
    engine = stack.engine(model)
    for x in (np.arange(side)[None], np.ones((1, side))):
        assert_array_equal(engine(x.astype(np.float32)), np.nonzero(x == x.T))


def test_boxes_that_survive_suppression_in_a_static_model(stack):
    needs_to_run_data_dependent_shapes(stack)
    nodes = [
        node("NonMaxSuppression", ["boxes", "x", "most", "half", "half"], ["kept"]),
        node("Gather", ["kept", "column"], ["rows"], axis=1),
        node("Gather", ["boxes", "rows"], ["found"], axis=1),
    ]
    apart = np.arange(0, 1000, 2, np.float32)[None, :, None] + np.float32([0, 0, 1, 1])
    outputs = [("kept", T.INT64, ["k", 3]), ("found", T.FLOAT, [1, "k", 4])]
    constants = {"boxes": apart, "most": [500], "half": np.float32([0.5]), "column": 2}
    model = models.onnx_model(nodes, [("x", T.FLOAT, [1, 1, 500])], outputs, **constants)
    engine = stack.engine(model)
    for count in (3, 500, 7, 0, 200):
        scores = np.zeros((1, 1, 500), np.float32)
        scores[..., :count] = np.linspace(0.9, 0.6, count)
        results = engine.run({"x": scores})
        assert results["kept"].tolist() == [[0, 0, box] for box in range(count)]
        assert_array_equal(results["found"], apart[:, :count])


@pytest.mark.simulated  # on a GPU, it would write over other tests' memory
@pytest.mark.versions("8.5")
def test_an_output_that_overran_its_buffer_gives_no_result(stack, monkeypatch):
    if not stack.library.version.startswith("8.5") or stack.api == "bindings":
        pytest.skip("only TensorRT 8.5 asks its allocator for too little")
    monkeypatch.setattr(execution_context, "LEAST_ROOM_FOR_INDICES", 256)
    monkeypatch.setattr(execution_context.ExecutionContext, "_room_for", lambda *arguments: 0)
    engine = stack.engine(models.nonzero(), batches(1, 4, 1000, rest=()))
    with pytest.raises(trtcompat.TrtCompatError, match=r"'indices' of shape \(1, 1000\).*Restart"):
        engine.run({"x": np.ones(1000)})


def test_an_engine_that_cannot_be_captured_runs_without_a_graph(stack):
    needs_to_run_data_dependent_shapes(stack)
    nodes = [
        node("NonZero", ["x"], ["where"]),
        node("Cast", ["where"], ["places"], to=T.FLOAT),
        node("ReduceSum", ["places"], ["y"]),
    ]
    engine = stack.engine(models.onnx_model(nodes, [("x", T.FLOAT, [8])], [("y", T.FLOAT, [1, 1])]))
    for ones in range(1, 9):
        x = (np.arange(8) < ones).astype(np.float32)
        assert engine.run({"x": x})["y"].item() == sum(range(ones))
    assert graph_launches(engine) == 0


def hand_built(stack, flags, define, configure=lambda builder, config: None):
    trt = stack.library.module
    with stack.provider.context.active():
        builder = trt.Builder(stack.library.log.logger)
        network, config = builder.create_network(flags), builder.create_builder_config()
        define(trt, network).name = "y"
        configure(builder, config)
        return bytes(builder.build_serialized_network(network, config))


@pytest.mark.gpu
@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_an_implicit_batch_engine_gets_a_batch_axis(stack):
    if stack.api != "bindings":
        pytest.skip("only binding indices run implicit batches")

    def define(trt, network):
        a, b = (network.add_input(name, trt.float32, (1, 2, 3)) for name in "ab")
        y = network.add_elementwise(a, b, trt.ElementWiseOperation.SUB).get_output(0)
        network.mark_output(y)
        return y

    plan = hand_built(stack, 0, define, lambda builder, _: setattr(builder, "max_batch_size", 4))
    engine = stack.load(plan, api="auto")
    assert (engine.api, engine.outputs[0].shape) == ("bindings", (-1, 1, 2, 3))
    feeds = [
        {"a": noise(n, 1, 2, 3, seed=seed), "b": noise(n, 1, 2, 3, seed=99)}
        for seed, n in enumerate([1, 4, 4, 4, 4, 2] * 3)
    ]
    for results in (map(engine.run, feeds), engine.map(feeds)):
        for feed, outputs in zip(feeds, results):
            assert_array_equal(outputs["y"], feed["a"] - feed["b"])
    with pytest.raises(trtcompat.InputError, match=r"\(1, 1, 2, 3\) to \(4, 1, 2, 3\)"):
        engine.run({"a": noise(5, 1, 2, 3), "b": noise(5, 1, 2, 3)})
    with pytest.raises(trtcompat.InputError, match="agree"):
        engine.run({"a": noise(2, 1, 2, 3), "b": noise(3, 1, 2, 3)})
    assert sum(engine.layer_times(feeds[0]).values()) > 0


@pytest.mark.gpu
def test_a_vectorized_format_is_refused_by_name(stack):
    if stack.library.can.strongly_typed:
        pytest.skip("the test's network is weakly typed")

    def define(trt, network):
        x = network.add_input("x", trt.float32, (1, 3, 4, 4))
        x.allowed_formats = 1 << int(trt.TensorFormat.CHW32)
        y = network.add_activation(x, trt.ActivationType.RELU).get_output(0)
        network.mark_output(y)
        return y

    with pytest.raises(trtcompat.PlanError, match=r"'x' has the format CHW32.*LINEAR"):
        stack.load(hand_built(stack, 1, define))
