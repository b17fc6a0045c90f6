"""Execution contexts, and the dangers that the simulator turns into errors."""

import importlib
import re

import numpy as np
import pytest

from tests.support import models
from tests.testing.workbench import build_plan, errors_of, infer, load
from trtcompat.testing.simulation import current_machine

BATCHES = {"x": [(0, 3), (2, 3), (4, 3)]}
X = np.array([[1, -2, 3]], np.float32)


@pytest.fixture
def engine(trt, cuda):
    return load(trt, build_plan(trt, models.relu(), shapes=BATCHES))


@pytest.fixture
def stream(cuda):
    return cuda.Stream(1)


@pytest.fixture
def buffers(cuda):
    return {"x": cuda.to_device(X), "y": cuda.to_device(X)}


@pytest.fixture
def context(engine, buffers):
    context = engine.create_execution_context()
    context.set_input_shape("x", X.shape)
    for name, buffer in buffers.items():
        context.set_tensor_address(name, int(buffer))
    return context


def capture(context, stream):
    """Whether the enqueue worked, and the executable graph if there is one."""
    driver = importlib.import_module("cuda.bindings.driver")
    mode = driver.CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_THREAD_LOCAL
    driver.cuStreamBeginCapture(stream.handle, mode)
    enqueued = context.execute_async_v3(stream.handle)
    status, graph = driver.cuStreamEndCapture(stream.handle)
    return enqueued, None if status else driver.cuGraphInstantiate(graph, 0)[1]


def test_an_empty_batch_runs(cuda, engine):
    assert infer(cuda, engine, x=np.zeros((0, 3), np.float32))["y"].shape == (0, 3)


@pytest.mark.simulated
def test_nothing_runs_before_the_sync(cuda, context, stream, buffers):
    assert context.execute_async_v3(stream.handle)
    assert cuda.from_device_like(buffers["y"], X).tolist() == X.tolist()
    stream.synchronize()
    assert cuda.from_device_like(buffers["y"], X).tolist() == [[1, 0, 3]]


@pytest.mark.simulated
@pytest.mark.parametrize("fault", ["overrun", "freed"])
def test_a_bad_buffer_fails_the_sync_and_is_named(cuda, context, stream, buffers, capsys, fault):
    if fault == "overrun":
        context.set_input_shape("x", (4, 3))
    else:
        buffers["x"].free()
    assert context.execute_async_v3(stream.handle)
    with pytest.raises(cuda.LogicError, match="illegal memory access"):
        stream.synchronize()
    said = capsys.readouterr().err
    assert "tensor 'x'" in said
    assert fault in said


def test_an_address_must_be_aligned_to_its_type(context, buffers):
    addresses = [int(buffers["y"]) + offset for offset in (2, 4)]
    assert [context.set_tensor_address("y", address) for address in addresses] == [False, True]


def test_a_binding_list_leaves_the_addresses_alone(context, buffers):
    x, y = map(int, buffers.values())
    assert context.execute_v2([y, x])
    assert context.get_tensor_address("y") == y


def test_an_unset_address_fails_the_enqueue(trt, context, stream):
    context.set_tensor_address("y", 0)
    with errors_of(trt) as errors:
        assert not context.execute_async_v3(stream.handle)
    assert re.search("address|bindings", errors[0], re.IGNORECASE)


@pytest.mark.simulated
def test_an_engine_runs_only_in_its_own_cuda_context(trt, cuda, context):
    other = cuda.Device(0).make_context()
    with errors_of(trt) as errors:
        assert not context.execute_async_v3(0)
    other.detach()
    assert "another CUDA context" in errors[0]


@pytest.mark.simulated
def test_an_enqueue_can_be_made_to_fail(context):
    current_machine().fail_next("enqueue")
    assert [context.execute_async_v3(0) for _ in range(2)] == [False, True]


def test_a_dynamic_profile_has_one_owner_on_tensorrt_8(engine):
    first, second = engine.create_execution_context(), engine.create_execution_context()
    shared = not hasattr(engine, "num_bindings")
    assert second.active_optimization_profile == (0 if shared else -1)
    del first
    assert second.set_optimization_profile_async(0, 0)


@pytest.mark.simulated  # real 8.5.3 crashes
@pytest.mark.versions("8.5")
def test_a_profile_cannot_be_taken_from_its_owner(engine, context):
    assert not engine.create_execution_context().set_optimization_profile_async(0, 0)


@pytest.mark.simulated
def test_a_graph_replays_until_the_shapes_change(cuda, context, stream, buffers):
    driver = importlib.import_module("cuda.bindings.driver")
    _, graph = capture(context, stream)
    cuda.memcpy_htod(buffers["x"], -X)
    assert not driver.cuGraphLaunch(graph, stream.handle)[0]
    stream.synchronize()
    assert cuda.from_device_like(buffers["y"], X).tolist() == [[0, 2, 0]]
    context.set_input_shape("x", (0, 3))
    assert driver.cuGraphLaunch(graph, stream.handle)[0]


def test_a_profiler_hears_the_layers_times(trt, context, buffers):
    class Profiler(trt.IProfiler):
        def report_layer_time(self, layer_name, ms):
            times.append(ms)

    times = []
    context.profiler = profiler = Profiler()
    assert context.execute_v2([int(buffer) for buffer in buffers.values()])
    assert context.profiler is profiler
    assert sum(times) > 0


def test_an_allocator_that_raises_fails_the_enqueue(trt, context, stream):
    class Allocator(trt.IOutputAllocator):
        def reallocate_output(self, tensor_name, memory, size, alignment):
            raise MemoryError

    allocator = Allocator()
    context.set_output_allocator("y", allocator)
    assert not context.execute_async_v3(stream.handle)


def test_a_data_dependent_output_asks_its_allocator(trt, cuda, stream, pytestconfig):
    class Allocator(trt.IOutputAllocator):
        def reallocate_output(self, tensor_name, memory, size, alignment):
            return int(indices)

        def notify_shape(self, tensor_name, shape):
            self.shape = tuple(shape)

    if trt.__name__ == "tensorrt_rtx":
        pytest.skip("TensorRT-RTX cannot build data-dependent shapes")
    engine = load(trt, build_plan(trt, models.nonzero(), shapes={"x": [(1,), (4,), (8,)]}))
    context, allocator = engine.create_execution_context(), Allocator()
    x = cuda.to_device(np.array([0, 5, 0, 7], np.float32))
    indices, negated = cuda.mem_alloc(1024), cuda.mem_alloc(16)
    context.set_input_shape("x", (4,))
    context.set_tensor_address("x", int(x))
    context.set_tensor_address("negated", int(negated))
    context.set_output_allocator("indices", allocator)
    assert tuple(context.get_tensor_shape("indices")) == (1, -1)
    if hasattr(context, "get_binding_shape"):
        context.set_binding_shape(0, (4,))  # here 8.5.3 overlooks set_input_shape
        assert tuple(context.get_binding_shape(engine["indices"])) == (1, 0)
    assert context.execute_async_v3(stream.handle)
    stream.synchronize()
    dtype = engine.get_tensor_dtype("indices").name.lower()
    assert cuda.from_device(indices, allocator.shape, dtype).tolist() == [[1, 3]]
    assert tuple(context.get_tensor_shape("indices")) == (1, 2)
    if not pytestconfig.getoption("gpu"):  # real 8.5.3 does capture it
        assert capture(context, stream) == (False, None)


@pytest.mark.versions("8.5", "11.4")
def test_tensorrt_8_5_asks_an_allocator_for_the_last_runs_size(trt, cuda):
    class Allocator(trt.IOutputAllocator):
        def reallocate_output(self, tensor_name, memory, size, alignment):
            sizes.append(size)
            return int(indices)

        def notify_shape(self, tensor_name, shape):
            pass

    if trt.__name__ == "tensorrt_rtx":
        pytest.skip("TensorRT-RTX cannot build data-dependent shapes")
    engine = load(trt, build_plan(trt, models.nonzero(4), shapes={"x": [(4,)] * 3}))
    context, allocator, sizes = engine.create_execution_context(), Allocator(), []
    indices, negated = cuda.mem_alloc(512), cuda.mem_alloc(16)
    context.set_output_allocator("indices", allocator)
    context.set_tensor_address("negated", int(negated))
    for values in ([1, 0, 0, 0], [1, 1, 1, 0]):
        x = cuda.to_device(np.array(values, np.float32))
        context.set_tensor_address("x", int(x))
        assert context.execute_async_v3(0)
        cuda.Context.synchronize()
    assert sizes == ([512, 4] if trt.__version__.startswith("8.5") else [8, 24])


@pytest.mark.versions("8.5", "11.4")
def test_tensorrt_8_5_overlooks_a_shape_that_is_set_by_name(trt, context):
    assert context.all_binding_shapes_specified != trt.__version__.startswith("8.5")
    assert context.infer_shapes() == []
    assert context.all_binding_shapes_specified


@pytest.mark.simulated
@pytest.mark.versions("8.5")
@pytest.mark.parametrize("query", ["get_max_output_size", "get_tensor_strides"])
def test_a_run_fails_where_tensorrt_8_5_would_use_the_earlier_shape(trt, context, query):
    assert context.execute_async_v3(0)
    assert context.set_input_shape("x", (0, 3))
    getattr(context, query)("y")
    assert not context.execute_async_v3(0)
