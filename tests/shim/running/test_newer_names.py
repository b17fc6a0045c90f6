"""Scripts written for TensorRT 10, on older and newer ones."""

import numpy as np
import pytest

from tests.shim.building.old_style import parse
from tests.shim.running import engines
from tests.shim.running.engines import addresses, blank, filled
from tests.support import models
from trtcompat.backends.library import find_tensorrt

pytestmark = pytest.mark.versions("8.4", "8.6", "10.16", "11.4")


@pytest.fixture
def trt10(trt, written_for):
    return written_for(10)


def test_tensors_are_described_by_name(trt10):
    engine = engines.relu(trt10, (1, 2), (3, 8))
    assert (
        list(engine) == [*map(engine.get_tensor_name, range(engine.num_io_tensors))] == ["x", "y"]
    )
    modes = trt10.TensorIOMode
    assert [*map(engine.get_tensor_mode, "xyz")] == [modes.INPUT, modes.OUTPUT, modes.NONE]
    assert tuple(engine.get_tensor_shape("y")) == (-1, 3)
    assert trt10.nptype(engine.get_tensor_dtype("y")) is np.float32
    assert tuple(engine.get_tensor_profile_shape("x", 1)[2]) == (8, 3)


@pytest.mark.parametrize("profile", [0, 1])
def test_tensors_are_bound_by_name_in_any_profile(trt10, profile):
    context = engines.relu(trt10, (1, 2), (1, 8)).create_execution_context()
    x, y = filled(-1, 2, 3), blank(3)
    context.set_optimization_profile_async(profile, 0)
    assert context.infer_shapes() == ["x"]
    assert context.set_input_shape("x", (1, 3))
    assert tuple(context.get_tensor_shape("y")) == (1, 3)
    assert context.set_tensor_address("x", int(x))
    assert not context.execute_async_v3(0)
    assert context.set_tensor_address("y", int(y))
    assert context.execute_async_v3(stream_handle=0)
    assert y.read() == [0, 2, 3]


def test_a_shape_of_another_profile_never_runs(trt10):
    context = engines.relu(trt10, (1, 2), (3, 4)).create_execution_context()
    x, y = filled(*[[1] * 3] * 4), blank(4, 3)
    assert context.set_input_shape("x", (4, 3)) != find_tensorrt().can.bindings
    context.set_tensor_address("x", int(x))
    context.set_tensor_address("y", int(y))
    assert not context.execute_async_v3(0)


@pytest.mark.versions("8.5", "11.4")
@pytest.mark.parametrize("profile", [0, 1])
@pytest.mark.parametrize("query", ["get_max_output_size", "get_tensor_strides"])
def test_a_shape_holds_as_soon_as_it_is_set(trt10, profile, query):
    context = engines.relu(trt10, (1, 4), (1, 4)).create_execution_context()
    context.set_optimization_profile_async(profile, 0)
    for rows in (2, 4, 1):
        x, y = filled(*[[1] * 3] * 4), blank(4, 3)
        assert context.set_input_shape("x", (rows, 3))
        assert context.all_binding_shapes_specified
        getattr(context, query)("y")
        context.set_tensor_address("x", int(x))
        context.set_tensor_address("y", int(y))
        assert context.execute_async_v3(0)
        assert y.read().count([1] * 3) == rows


@pytest.mark.versions("8.4", "8.6")
def test_execute_v2_takes_one_address_a_tensor_in_any_profile(trt10):
    if not find_tensorrt().can.bindings:
        pytest.skip("the shim leaves this TensorRT's execute_v2 alone")
    context = engines.relu(trt10, (1, 2), (1, 8)).create_execution_context()
    x, y = filled(-1, 2, 3), blank(3)
    context.set_optimization_profile_async(1, 0)
    assert context.set_input_shape("x", (1, 3))
    assert context.execute_v2(addresses(x, y))
    assert y.read() == [0, 2, 3]


def test_a_shape_input_is_read_from_host_memory(trt10):
    builder, network, config = parse(trt10, models.expand(), flags=0)
    profile = builder.create_optimization_profile()
    profile.set_shape_input("to", (1, 1), (2, 2), (4, 4))
    config.add_optimization_profile(profile)
    engine = engines.load(trt10, builder.build_serialized_network(network, config))
    context = engine.create_execution_context()
    to = engines.driver().pagelocked_empty(2, trt10.nptype(engine.get_tensor_dtype("to")))
    to[:] = 2, 3
    x, y = filled(7), blank(2, 3)
    for name, address in zip(engine, [to.ctypes.data, *addresses(x, y)]):
        assert context.set_tensor_address(name, address)
    assert context.infer_shapes() == []
    assert context.execute_async_v3(0)
    assert y.read() == [[7] * 3] * 2


def test_both_names_of_the_memory_size_exist(trt10):
    engine = engines.relu(trt10)
    assert engine.device_memory_size == engine.device_memory_size_v2
    assert engine.has_implicit_batch_dimension is False


def test_a_context_can_be_given_its_memory(trt10):
    engine = engines.relu(trt10)
    size = max(256, engine.device_memory_size_v2)
    scratch = engines.driver().mem_alloc(size)
    for context in (
        engine.create_execution_context_without_device_memory(),
        engine.create_execution_context(trt10.ExecutionContextAllocationStrategy.USER_MANAGED),
    ):
        x, y = filled(-1, 2, 3), blank(3)
        context.set_device_memory(int(scratch), size)
        assert context.execute_v2(addresses(x, y))
        assert y.read() == [0, 2, 3]


def test_a_table_of_types_may_name_int64(trt10):
    assert len({trt10.int64, trt10.int32, trt10.bfloat16, trt10.uint8, trt10.float32}) == 5


@pytest.mark.simulated
@pytest.mark.versions("8.6")
def test_narrowed_integers_are_warned_of(trt10, said):
    engines.load(trt10, engines.plan_of(trt10, models.lookup()))
    assert "['ids'] are int32" in said()


@pytest.mark.versions("8.4", "8.6")
@pytest.mark.parametrize("call", ["execute_v2", "execute_async_v3"])
def test_a_second_context_without_a_profile_is_explained(trt10, said, call):
    if find_tensorrt().can.shared_profiles:
        pytest.skip("every context of this TensorRT starts with a profile")
    engine = engines.relu(trt10, (1, 2))
    first, second = engine.create_execution_context(), engine.create_execution_context()
    x, y = filled(1, 2, 3), blank(3)
    for context, runs in ((first, True), (second, False)):
        context.set_input_shape("x", (1, 3))
        context.set_tensor_address("x", int(x))
        context.set_tensor_address("y", int(y))
        assert getattr(context, call)(addresses(x, y) if call == "execute_v2" else 0) == runs
        assert ("no two contexts share one" in said()) != runs
