"""Calls that are queued on the caller's stream, and arrays that an engine updates in place."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import trtcompat
from tests.support import models
from tests.support.captures import GLOBAL, THREAD_LOCAL, capture
from tests.support.models import T, batches, noise
from tests.support.stack import graph_launches, runner_count

pytestmark = pytest.mark.versions("8.5", "11.4")


def on_device(stack, array):
    element = models.helper.np_dtype_to_tensor_dtype(array.dtype)
    engine = stack.engine(models.cast(element, element, array.shape))
    return engine(array, on_device=True)


@pytest.mark.parametrize("max_runners", [1, 4])
def test_a_chain_of_calls_across_streams(stack, streams, max_runners):
    engine = stack.engine(models.subtract(), max_runners=max_runners)
    x, one = noise(2, 3), on_device(stack, np.ones((2, 3), np.float32))
    y = on_device(stack, x)
    for stream in [streams[0]] * 6 + [*streams, 0, 2] * 4:
        y, x = engine.run({"a": y, "b": one}, stream=stream)["difference"], x - 1
    assert_array_equal(engine.run({"a": y, "b": one})["difference"], x - 1)
    assert_array_equal(y.numpy(), x)


@pytest.mark.simulated
@pytest.mark.usefixtures("with_graphs")
def test_it_does_not_wait(stack, streams):
    engine, x = stack.engine(models.relu((2, 3))), on_device(stack, noise(2, 3))
    y = engine(x, stream=streams[0])
    waits = {name: n for name, n in stack.machine.calls.items() if "Synchronize" in name}
    for _ in range(8):
        engine(x, out=y, stream=streams[0])
    assert waits.items() <= stack.machine.calls.items()
    assert graph_launches(engine) > 0


@pytest.mark.usefixtures("with_graphs")
def test_each_stream_gets_a_runner(stack, streams):
    engine, x = stack.engine(models.relu((2, 3))), on_device(stack, noise(2, 3))
    for stream in streams * 3:
        engine(x, stream=stream)
    assert runner_count(engine) == 2


def test_shapes_profiles_and_shape_tensors(stack, streams):
    engine = stack.engine(models.relu(), batches(1, 2, 4), batches(5, 6, 8), max_runners=1)
    inputs = [noise(n, 3, seed=n) for n in (2, 7)]
    arrays = [on_device(stack, x) for x in inputs]
    results = [engine(array, stream=streams[0]) for array in arrays * 3]
    for x, y in zip(inputs * 3, results):
        assert_array_equal(y.numpy(), np.maximum(x, 0))
    engine = stack.engine(models.expand(), {"to": ((1, 2), (2, 3), (4, 5))})
    seven = on_device(stack, np.float32([[7]]))
    shapes = [(2, 3), (4, 5), (2, 3)]
    results = [engine.run({"to": to, "x": seven}, stream=streams[0])["y"] for to in shapes]
    for to, y in zip(shapes, results):
        assert_array_equal(y.numpy(), np.full(to, 7))


def test_an_output_may_be_written_over_an_input(stack, streams):
    engine, x = stack.engine(models.subtract()), noise(2, 3)
    a, one = on_device(stack, x), on_device(stack, np.ones((2, 3), np.float32))
    with engine.runner() as runner:
        for _ in range(6):
            outputs = runner.run({"a": a, "b": one}, out={"difference": a}, stream=streams[0])
            x = x - 1
    assert outputs["difference"] is a
    assert_array_equal(a.numpy(), x)
    assert_array_equal(outputs["positive"].numpy(), np.maximum(x, 0))


def test_an_engine_that_needs_the_host_waits(stack, streams):
    if stack.api == "bindings" or stack.library.can.compiles_at_run_time:
        pytest.skip("needs data-dependent shapes")
    engine = stack.engine(models.nonzero(), batches(1, 4, 1000, rest=()))
    x = on_device(stack, np.float32([0, 1, 0, 2]))
    assert engine.run({"x": x}, stream=streams[0])["indices"].numpy().tolist() == [[1, 3]]


def test_bad_arguments(stack, streams):
    engine, x = stack.engine(models.relu((2, 3))), on_device(stack, noise(2, 3))
    for arguments, message in [
        ({"x": noise(2, 3), "stream": streams[0]}, "Input 'x' is on the host"),
        ({"x": x, "out": noise(2, 3), "stream": streams[0]}, r"out\['y'\] is on the host"),
        ({"x": x, "out": on_device(stack, noise(2, 2)), "stream": streams[0]}, "has shape"),
        ({"x": x, "stream": True}, "must be a CUDA stream"),
        ({"x": x, "stream": "default"}, "must be a CUDA stream"),
    ]:
        with pytest.raises(trtcompat.InputError, match=message):
            engine(**arguments)


@pytest.mark.usefixtures("with_graphs")
def test_a_callers_graph_outlasts_calls_of_other_shapes(stack, streams):
    engine = stack.engine(models.relu(), batches(1, 4, 8), batches(1, 4, 8))
    fill = stack.engine(models.cast(T.FLOAT, T.FLOAT, (2, 3)))
    x, y = (on_device(stack, noise(2, 3)) for _ in range(2))
    if stack.library.can.compiles_at_run_time:
        engine(x)
    with capture(stack, streams[0]) as replay:
        with pytest.raises(trtcompat.InputError, match="array for every output"):
            engine(x, stream=streams[0])
        engine(x, out=y, stream=streams[0])
    for seed in range(3):
        assert engine(noise(7, 3)).shape == (7, 3)
        fill(noise(2, 3, seed=seed), out=x)
        replay[0]()
        assert_array_equal(y.numpy(), np.maximum(noise(2, 3, seed=seed), 0))


@pytest.mark.usefixtures("with_graphs")
@pytest.mark.parametrize("own_runner", [False, True])
def test_a_capture_takes_the_context_that_was_warmed_up(stack, streams, own_runner):
    if stack.library.can.bindings:
        pytest.skip("here the profile decides which context a call gets")
    engine = stack.engine(models.relu(), batches(1, 4, 8))
    other, x, y = (on_device(stack, noise(n, 3, seed=n)) for n in (5, 2, 2))
    caller = engine.runner() if own_runner else engine
    engine(other, stream=streams[0])
    caller.run({"x": x}, stream=streams[1])
    first, second = engine._pool._runners
    with capture(stack, streams[0]) as replay:
        caller.run({"x": x}, out={"y": y}, stream=streams[0])
    assert runner_count(engine) == 2
    assert (first.is_captured, second.is_captured) == (own_runner, not own_runner)
    assert_array_equal(caller.run({"x": noise(7, 3)})["y"], np.maximum(noise(7, 3), 0))
    engine.run({"x": -np.ones((2, 3), np.float32)}, out={"y": y})
    replay[0]()
    assert_array_equal(y.numpy(), np.maximum(noise(2, 3, seed=2), 0))


@pytest.mark.usefixtures("with_graphs")
def test_a_capture_that_tensorrt_spoils_is_explained(stack, streams, monkeypatch):
    if not (stack.simulated or stack.library.can.compiles_at_run_time):
        pytest.skip("this TensorRT spoils no capture")
    engine = stack.engine(models.relu((2, 3)))
    x, y = (on_device(stack, noise(2, 3)) for _ in range(2))
    loaded = engine._pool._loaded
    create = loaded.create_context

    def spoil(*arguments):
        stack.provider.driver.api.cuCtxSynchronize()
        return create(*arguments)

    if stack.simulated:
        monkeypatch.setattr(loaded, "create_context", spoil)
    ended = pytest.raises(trtcompat.ExecutionError, match="INVALIDATED")
    explained = pytest.raises(trtcompat.ExecutionError, match="before the capture")
    with ended, capture(stack, streams[0]), explained:
        engine(x, out=y, stream=streams[0])
    monkeypatch.undo()
    assert_array_equal(engine(x), np.maximum(noise(2, 3), 0))


def share_and_feed_back(engine):
    for n in range(8):
        y = engine(np.full((n + 1, 3), n, np.float32), on_device=True)
        assert y.__cuda_array_interface__  # as if it were shared
        assert engine(y).max() == y.numpy().max() == n


@pytest.mark.usefixtures("with_graphs")
def test_our_calls_leave_another_threads_capture_whole(stack, streams):
    engine = stack.engine(models.relu(), batches(1, 4, 8), cuda_graphs=True)
    share_and_feed_back(engine)
    with ThreadPoolExecutor(1) as thread, capture(stack, streams[0]) as replay:
        list(thread.map(share_and_feed_back, [engine] * 3))
    assert replay


@pytest.mark.usefixtures("with_graphs")
def test_loading_and_closing_leave_another_threads_capture_whole(stack, streams):
    plan = stack.plan(models.relu(), batches(1, 4, 8))
    mode = THREAD_LOCAL if stack.library.can.compiles_at_run_time else GLOBAL

    def work():
        with trtcompat.load(plan, **stack.options) as engine:
            share_and_feed_back(engine)

    with ThreadPoolExecutor(1) as thread, capture(stack, streams[0], mode) as replay:
        thread.submit(work).result()
    assert replay


def test_a_cache_that_is_updated_in_place(stack, streams):
    if not stack.library.has("ICudaEngine.get_aliased_input_tensor"):
        pytest.skip(f"{stack.library} has no KV cache layer")
    if stack.simulated:
        pytest.importorskip("onnxruntime", minversion="1.23", reason="opset 24")
    shape = (1, 2, 8, 16)
    nodes = [models.node("TensorScatter", ["cache", "new", "at"], ["y"], axis=-2, mode="linear")]
    inputs = [("cache", T.FLOAT, shape), ("new", T.FLOAT, (1, 2, 1, 16)), ("at", T.INT64, [1])]
    engine = stack.engine(models.onnx_model(nodes, inputs, [("y", T.FLOAT, shape)], opset=24))
    expected, new = np.full(shape, 7, np.float32), np.ones((1, 2, 1, 16), np.float32)
    cache, new_there = on_device(stack, expected), on_device(stack, new)
    for row in range(8):
        before, at, stream = expected.copy(), np.array([row]), streams[0] if row > 4 else None
        expected[:, :, row] = 1
        assert_array_equal(engine.run({"cache": before, "new": new, "at": at})["y"], expected)
        feeds = {"cache": cache, "new": new_there, "at": on_device(stack, at)}
        assert_array_equal(engine.run(feeds, stream=stream)["y"], expected)
        assert_array_equal(cache, before)
        engine.run(feeds, out={"y": cache}, stream=stream)
        assert_array_equal(cache, expected)
