"""Right answers, for every kind of model and of host array."""

import asyncio

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import trtcompat
from tests.support import models
from tests.support.models import T, batches, noise
from tests.support.stack import graph_launches, runner_count


def test_specs_describe_the_engine(stack):
    engine = stack.engine(models.linear(), batches(1, 4, 8))
    assert engine.inputs == (trtcompat.TensorSpec("x", np.dtype("float32"), (-1, 3)),)
    assert engine.outputs == (trtcompat.TensorSpec("y", np.dtype("float32"), (-1, 2)),)
    assert engine.profiles == ({"x": ((1, 3), (4, 3), (8, 3))},)
    assert (engine.api, engine.memory, engine.device) == (stack.api, stack.memory, 0)


def test_tensors_go_by_name_whatever_their_order(stack):
    engine = stack.engine(models.subtract())
    for seed in range(5):
        a, b = noise(2, 3, seed=seed), noise(2, 3, seed=seed + 9)
        outputs = engine.run({"b": b, "a": a})
        assert_array_equal(outputs["difference"], a - b)
        assert_array_equal(outputs["positive"], np.maximum(a - b, 0))


def test_outputs_are_fresh_and_outlive_the_engine(stack):
    engine = stack.engine(models.relu(), batches(1, 4, 8))
    results = [engine.run({"x": np.full((2, 3), n, np.float32)})["y"] for n in range(5)]
    engine.close()
    assert [y.tolist() for y in results] == [[[n] * 3] * 2 for n in range(5)]


def test_shapes_change_between_runs_of_repeated_calls(stack):
    engine = stack.engine(models.relu(), batches(1, 4, 8))
    for seed, n in enumerate([1] * 5 + [8] * 5 + [1, 8, 3, 1] * 4 + [2] * 20):
        x = noise(n, 3, seed=seed)
        assert_array_equal(engine.run({"x": x})["y"], np.maximum(x, 0))


@pytest.mark.parametrize("max_runners", [1, 4])
def test_the_profile_that_fits_is_chosen(stack, max_runners):
    engine = stack.engine(
        models.relu(), batches(1, 2, 4), batches(5, 6, 8), max_runners=max_runners
    )
    for seed, n in enumerate([6, 6, 6, 2, 8, 1, 1, 1, 5, 4]):
        x = noise(n, 3, seed=seed)
        assert_array_equal(engine.run({"x": x})["y"], np.maximum(x, 0))
    assert runner_count(engine) == min(max_runners, 2)


def test_the_profile_tuned_for_the_nearest_size_is_preferred(stack):
    engine = stack.engine(models.relu(), batches(1, 1, 8), batches(1, 8, 8), max_runners=1)
    for n, profile in [(7, 1), (2, 0)]:
        engine.run({"x": noise(n, 3)})
        assert engine._pool._runners[0].profile == profile


@pytest.mark.parametrize("sizes", [(2,), (2, 4)])
def test_profiles_that_each_fix_one_size(stack, sizes):
    engine = stack.engine(models.relu(), *(batches(n, n, n) for n in sizes))
    feeds = [{"x": noise(n, 3, seed=seed)} for seed, n in enumerate(sizes * 4)]
    for feed, outputs in zip(feeds, engine.map(feeds)):
        assert_array_equal(outputs["y"], np.maximum(feed["x"], 0))
    if len(sizes) > 1:
        assert (engine.inputs[0].shape, engine.outputs[0].shape[0]) == ((-1, 3), -1)


def test_the_values_of_a_shape_tensor_set_the_output_shape(stack):
    engine = stack.engine(models.expand(), {"to": ((1, 2), (2, 3), (4, 5))})
    for fill, to in enumerate([(2, 3)] * 4 + [(4, 5), (2, 3), (1, 2), (4, 5), (4, 5), (2, 3)]):
        y = engine.run({"to": np.array(to), "x": np.full((1, 1), fill, np.float32)})["y"]
        assert_array_equal(y, np.full(to, fill, np.float32))


def test_a_shape_tensor_chooses_the_profile_by_any_of_its_values(stack):
    narrow, wide = {"to": ((1, 1), (2, 2), (4, 3))}, {"to": ((1, 4), (2, 5), (4, 8))}
    engine = stack.engine(models.expand(), narrow, wide)
    for to in [(2, 7), (2, 2), (3, 4)]:
        assert engine.run({"to": to, "x": [[1.0]]})["y"].shape == to


def test_a_shape_tensor_whose_range_tensorrt_does_not_tell(stack):
    if not stack.library.has("ICudaEngine.get_tensor_profile_values"):
        pytest.skip("only 10.11 and later keep it back, for some plans that C++ built")
    undo = stack.library.intercept(
        "ICudaEngine", "get_tensor_profile_values", lambda _: lambda *_: []
    )
    try:
        engine = stack.engine(models.expand(), {"to": ((1, 2), (2, 3), (4, 5))})
    finally:
        undo()
    assert engine.run({"to": [3, 4], "x": [[1.0]]})["y"].shape == (3, 4)


def test_an_output_that_is_a_shape(stack):
    inputs, outputs = [("x", T.FLOAT, ["n", 3])], [("y", T.INT64, [2])]
    model = models.onnx_model([models.node("Shape", ["x"], ["y"])], inputs, outputs)
    engine = stack.engine(model, batches(1, 4, 8))
    for n in (2, 2, 2, 2, 7, 2):
        assert engine.run({"x": noise(n, 3)})["y"].tolist() == [n, 3]
    assert engine.run({"x": noise(5, 3)}, on_device=True)["y"].numpy().tolist() == [5, 3]


def test_zero_size_tensors(stack):
    engine = stack.engine(models.relu(), batches(0, 4, 8))
    for n in (0, 0, 0, 0, 2, 0):
        x = noise(n, 3)
        assert_array_equal(engine.run({"x": x})["y"], np.maximum(x, 0))
    empty = engine.run({"x": noise(0, 3)}, on_device=True)["y"]
    assert engine.run({"x": empty})["y"].shape == (0, 3)


def test_scalars(stack):
    engine = stack.engine(models.relu(()))
    assert [engine.run({"x": x})["y"].tolist() for x in (2.0, -1.0, np.float32(3))] == [2, 0, 3]


@pytest.mark.parametrize("rows", [2, 20_000, 600_000], ids=["staged", "direct", "threaded"])
def test_any_numpy_layout_at_any_size(stack, rows):
    engine = stack.engine(models.relu(), batches(1, 4, 600_000))
    x = noise(rows, 3)
    frozen = x.copy()
    frozen.flags.writeable = False
    pinned = engine.pinned_empty(x.shape, x.dtype)
    pinned[...] = -x
    layouts = [x, np.asfortranarray(x), x[::-1], noise(rows, 6)[:, ::2], x.astype(">f4"), frozen]
    layouts += [np.broadcast_to(x[0], x.shape), pinned]
    feeds = [{"x": array} for array in layouts]
    for results in (map(engine.run, feeds), engine.map(feeds)):
        for array, outputs in zip(layouts, results):
            assert np.array_equal(outputs["y"], np.maximum(array, 0))


def test_float64_lists_and_int64_are_converted(stack):
    engine = stack.engine(models.relu(), batches(1, 4, 8))
    assert engine.run({"x": np.array([[1.5, -1, 2]])})["y"].tolist() == [[1.5, 0, 2]]
    assert engine.run({"x": [[1, -1, 2]]})["y"].tolist() == [[1, 0, 2]]
    lookup = stack.engine(models.lookup())
    for dtype in (np.int64, np.int32, np.uint8):
        assert lookup.run({"ids": np.array([3, 0, 2], dtype)})["y"].tolist() == [30, 0, 20]


@pytest.mark.parametrize(
    ("onnx_type", "dtype", "since"),
    [
        (T.BOOL, "bool", "BOOL"),
        (T.FLOAT16, "float16", "HALF"),
        (T.INT32, "int32", "INT32"),
        (T.UINT8, "uint8", "UINT8"),
        (T.BFLOAT16, "bfloat16", "BF16"),
    ],
)
def test_element_types(stack, onnx_type, dtype, since):
    if not stack.library.has(f"DataType.{since}"):
        pytest.skip(f"{stack.library} has no {since}")
    pytest.importorskip("ml_dtypes")
    values = np.array([0, 1, 2, 200]).astype(dtype)
    precision = "fp16" if since == "HALF" and not stack.library.can.strongly_typed else "fp32"

    def convert(array, source, target):
        engine = stack.load(stack.plan(models.cast(source, target), precision=precision))
        return engine.run({"x": array})["y"]

    widened = convert(values, onnx_type, T.FLOAT)
    assert_array_equal(widened, values.astype(np.float32))
    narrowed = convert(widened, T.FLOAT, onnx_type)
    assert (narrowed.dtype, narrowed.tolist()) == (values.dtype, values.tolist())


@pytest.mark.parametrize("rows", [2, 20_000])
def test_outputs_go_into_the_callers_arrays(stack, rows):
    engine = stack.engine(models.subtract(("n", 3)), batches(1, 4, 20_000, "a", "b"))
    shape = (rows, 3)
    targets = [
        np.empty(shape, np.float32),
        np.empty(shape, np.float32, order="F"),
        engine.pinned_empty(shape, np.float32),
    ]
    for seed, target in enumerate(targets * 4):
        a, b = noise(*shape, seed=seed), noise(*shape, seed=99)
        outputs = engine.run({"a": a, "b": b}, out={"difference": target})
        assert outputs["difference"] is target
        assert_array_equal(target, a - b)
        assert_array_equal(outputs["positive"], np.maximum(a - b, 0))


@pytest.mark.parametrize("cuda_graphs", ["always", False])
def test_repeated_calls_replay_a_graph(stack, cuda_graphs):
    engine = stack.engine(models.linear(), batches(1, 4, 8), cuda_graphs=cuda_graphs)
    for n in range(10):
        assert engine.run({"x": [[n, 1, 2]]})["y"].tolist() == [[n + 2, -1]]
    reaches_the_driver = not (stack.simulated and stack.memory == "pycuda")
    assert graph_launches(engine) == (8 if cuda_graphs and reaches_the_driver else 0)


@pytest.mark.parametrize("length", [1, 15, 17, 4095, 4097, 65_536, 65_537, 600_001])
def test_a_replayed_call_moves_every_byte(stack, length):
    nodes, shape = [models.node("Not", ["x"], ["y"])], ["n"]
    model = models.onnx_model(nodes, [("x", T.BOOL, shape)], [("y", T.BOOL, shape)])
    engine = stack.engine(model, batches(1, 4, 600_001, rest=()))
    x = noise(length) > 0
    pinned = engine.pinned_empty(length, bool)
    for call in range(8):
        x = pinned[...] = ~x
        assert np.array_equal(engine.run({"x": pinned if call % 3 == 2 else x})["y"], ~x)


@pytest.mark.parametrize("rows", [5_463, 50_177, 174_761, 174_763, 400_000])
def test_a_replayed_call_uploads_each_input_whole(stack, rows):
    engine = stack.engine(models.subtract(("n", 3)), batches(1, 4, 400_000, "a", "b"))
    values = noise(2, rows, 3)
    for call in range(6):
        a, b = values * (call + 1)
        b.flags.writeable = False
        assert np.array_equal(engine.run({"a": a, "b": b})["difference"], a - b)


def test_an_engine_with_one_input_and_one_output_is_a_function(stack):
    engine, out = stack.engine(models.linear(), batches(1, 4, 8)), np.empty((1, 2), np.float32)
    assert engine([[1, 1, 2]]).tolist() == [[3, -1]]
    assert engine([[2, 1, 2]], out=out) is out
    assert isinstance(engine.native, stack.library.module.ICudaEngine)
    with pytest.raises(trtcompat.InputError, match="one input and one output"):
        stack.engine(models.subtract())(noise(2, 3))


def test_run_async(stack):
    engine = stack.engine(models.relu(), batches(1, 4, 8))

    async def several():
        return await asyncio.gather(*(engine.run_async({"x": [[n, -1, 0]]}) for n in range(8)))

    assert [out["y"].tolist() for out in asyncio.run(several())] == [[[n, 0, 0]] for n in range(8)]


def test_layer_times(stack):
    engine = stack.engine(models.linear(), batches(1, 4, 8))
    times = engine.layer_times({"x": noise(4, 3)}, runs=3)
    assert sum(times.values()) > 0
    assert all(isinstance(name, str) for name in times)
    assert engine.run({"x": [[1, 1, 2]]})["y"].tolist() == [[3, -1]]


def test_the_shim_changes_nothing(stack):
    plan = stack.plan(models.subtract())
    before = stack.load(plan)
    trtcompat.install(written_for=8)
    try:
        after = stack.load(plan)
        assert (after.inputs, after.outputs) == (before.inputs, before.outputs)
        a, b = noise(2, 3), noise(2, 3, seed=1)
        assert_array_equal(after.run({"a": a, "b": b})["difference"], a - b)
    finally:
        trtcompat.uninstall()
