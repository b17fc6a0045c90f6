"""A script for TensorRT 8 has int32 buffers, and a plan that was built elsewhere has int64."""

import numpy as np
import pytest

from tests.shim.running import engines
from tests.shim.running.engines import Buffer, addresses
from tests.support import models
from tests.support.models import T, node, onnx_model
from trtcompat.cuda.callers_driver import callers_driver
from trtcompat.errors import ExecutionError, SetupError
from trtcompat.written_for import Decision

pytestmark = [pytest.mark.versions("11.4"), pytest.mark.usefixtures("without_bindings")]

DOUBLE = onnx_model(
    [node("Add", ["x", "x"], ["y"])], [("x", T.INT64, ["n", 3])], [("y", T.INT64, ["n", 3])]
)
CALLS = ["execute_v2", "execute_async_v2", "execute_async_v3"]
NEIGHBOUR = 77


@pytest.fixture
def plan(trt):
    return engines.built_once(engines.ready_made, DOUBLE, None, 400)


def double(context, call, values, dtype=np.int32, stream=0):
    """The output, followed by as many elements that must stay as they were."""
    x, y = Buffer(np.array(values, dtype)), Buffer(np.full(2 * len(values), NEIGHBOUR, dtype))
    assert context.set_input_shape("x", (len(values) // 3, 3))
    if call == "execute_async_v3":
        assert context.set_tensor_address("x", int(x))
        assert context.set_tensor_address("y", int(y))
        assert context.get_tensor_address("y") == int(y)
        assert context.execute_async_v3(stream)
    else:
        assert getattr(context, call)(addresses(x, y), *[stream] * ("async" in call))
    return y.read()


@pytest.mark.parametrize("call", CALLS)
def test_the_script_sees_int32_and_gets_its_values(plan, trt8, said, call):
    engine = engines.load(trt8, plan)
    assert engine.get_binding_dtype(0) == engine.get_tensor_dtype("y") == trt8.int32
    context, stream = engine.create_execution_context(), engines.driver().Stream()
    for values in ([1, -2, -(2**30)], range(-600, 600), [4, 5, 6]):
        expected = [2 * value for value in values] + [NEIGHBOUR] * len(values)
        assert double(context, call, values, stream=stream.handle) == expected
    assert said() == ""


@pytest.mark.parametrize("call", CALLS)
def test_a_value_that_does_not_fit_is_an_error(plan, trt8, call):
    context = engines.load(trt8, plan).create_execution_context()
    with pytest.raises(ExecutionError, match="'y' holds 2147483648"):
        double(context, call, [1, 2**30, 3])
    assert double(context, call, [1, 2, 3])[:3] == [2, 4, 6]


@pytest.mark.parametrize(("era", "call"), [(9, "execute_async_v2"), (10, "execute_async_v3")])
def test_later_scripts_keep_int64(plan, written_for, era, call):
    context = engines.load(written_for(era), plan).create_execution_context()
    assert double(context, call, [1, 2**40, 3], np.int64)[:3] == [2, 2**41, 6]


@pytest.mark.parametrize("call", CALLS)
def test_on_a_librarys_engine_each_caller_has_its_own_widths(plan, trt8, call):
    library = {"__name__": "modern", "__file__": "/site-packages/modern.py", "plan": plan}
    library["runtime"] = trt8.Runtime(trt8.Logger())
    engine = library["engine"] = eval("runtime.deserialize_cuda_engine(plan)", library)
    assert eval("engine.get_tensor_dtype('x').name", library) == "INT64"
    assert engine.get_tensor_dtype("x") == engine.get_binding_dtype("x") == trt8.int32
    assert double(engine.create_execution_context(), call, [1, 2, 3])[:4] == [2, 4, 6, NEIGHBOUR]


def test_a_library_that_probes_for_the_old_calls_keeps_int64(plan, trt8):
    library = {"__name__": "modern", "__file__": "/site-packages/modern.py", "plan": plan}
    library["runtime"] = trt8.Runtime(trt8.Logger())
    engine = library["engine"] = eval("runtime.deserialize_cuda_engine(plan)", library)
    assert engine.get_binding_dtype(0) == trt8.int32
    assert eval("engine.get_binding_dtype(0).name", library) == "INT64"
    x, y = Buffer(np.int64([1, 2**40, 3])), Buffer(np.zeros(3, np.int64))
    library.update(context=engine.create_execution_context(), buffers=addresses(x, y))
    assert eval("context.set_binding_shape(0, (1, 3)) and context.execute_v2(buffers)", library)
    assert y.read() == [2, 2**41, 6]


def test_a_call_can_be_captured_into_a_graph(plan, trt8):
    context, stream = engines.load(trt8, plan).create_execution_context(), engines.driver().Stream()
    double(context, "execute_async_v2", [0, 0, 0], stream=stream.handle)
    x, y = Buffer(np.int32([1, 2, 3])), Buffer(np.zeros(3, np.int32))
    graph = callers_driver().capture(
        stream.handle,
        lambda: context.execute_async_v2(addresses(x, y), stream.handle),
        stream.handle,
    )
    graph.launch()
    assert y.read() == [2, 4, 6]
    engines.driver().memcpy_htod(int(x), np.int32([2**30, 0, 0]))
    graph.launch()
    stream.synchronize()
    graph.close()
    with pytest.raises(ExecutionError, match="does not fit"):
        context.execute_async_v2(addresses(x, y), stream.handle)


def allocator_for(trt):
    class Allocator(trt.IOutputAllocator):
        def reallocate_output(self, name, memory, size, alignment):
            self.buffer = Buffer(np.full(size // 4 + 1, NEIGHBOUR, np.int32))
            return int(self.buffer)

        def notify_shape(self, name, shape):
            self.shape = tuple(shape)

    return Allocator()


def test_an_output_allocator_gets_int32(plan, trt8):
    context, allocator = engines.load(trt8, plan).create_execution_context(), allocator_for(trt8)
    x = Buffer(np.int32([1, 2, 3]))
    assert context.set_input_shape("x", (1, 3))
    assert context.set_tensor_address("x", int(x))
    assert context.set_output_allocator("y", allocator)
    assert context.execute_async_v3(0)
    assert allocator.buffer.read()[:4] == [2, 4, 6, NEIGHBOUR]
    assert context.get_output_allocator("y") is allocator


@pytest.mark.simulated  # TensorRT-RTX builds no data-dependent shapes
@pytest.mark.parametrize("has_allocator", [False, True])
def test_a_data_dependent_output_gets_int32(trt8, has_allocator):
    engine = engines.load(trt8, engines.ready_made(models.nonzero(4)))
    context, allocator = engine.create_execution_context(), allocator_for(trt8)
    x, y = engines.filled(0, 5, 0, 7), Buffer(np.full(4, NEIGHBOUR, np.int32))
    context.set_tensor_address(engine[0], int(x))
    context.set_tensor_address(engine[1], int(y))
    negated = engines.blank(4)
    context.set_tensor_address(engine[2], int(negated))
    if has_allocator:
        context.set_output_allocator(engine[1], allocator)
    assert context.execute_async_v3(0)
    assert (allocator.buffer if has_allocator else y).read()[:3] == [1, 3, NEIGHBOUR]


def test_a_shape_tensor_is_read_as_int32(trt, written_for):
    model = onnx_model(
        [node("Expand", ["x", "size"], ["y"])],
        [("x", T.FLOAT, [1, 1]), ("size", T.INT64, [2])],
        [("y", T.FLOAT, ["h", "w"])],
    )
    engines.driver()
    logger = trt.Logger()
    builder = trt.Builder(logger)
    network, config = builder.create_network(0), builder.create_builder_config()
    parser, profile = trt.OnnxParser(network, logger), builder.create_optimization_profile()
    assert parser.parse(model)
    profile.set_shape_input("size", [1, 1], [2, 2], [4, 4])
    config.add_optimization_profile(profile)
    plan = bytes(builder.build_serialized_network(network, config))

    context = engines.load(written_for(8), plan).create_execution_context()
    size, x, y = np.int32([1, 1]), engines.filled(5), engines.blank(7)
    assert context.set_tensor_address("size", size.ctypes.data)
    size[:] = 2, 3
    assert tuple(context.get_tensor_shape("y")) == (2, 3)
    assert all(map(context.set_tensor_address, "xy", addresses(x, y)))
    assert context.execute_async_v3(0)
    assert y.read() == [5] * 6 + [engines.BLANK]


def test_a_plan_without_int64_leaves_the_named_calls_as_they_are(trt, written_for):
    calls = "set_tensor_address", "execute_async_v3"
    before = [vars(trt.IExecutionContext)[name] for name in calls]
    engines.relu(written_for(8))
    assert [vars(trt.IExecutionContext)[name] for name in calls] == before


@pytest.mark.parametrize("major", [8, 10])
@pytest.mark.parametrize("call", ["execute_v2", "execute_async_v3"])
def test_an_open_version_stops_a_script_until_it_asks_for_the_types(plan, written_for, major, call):
    trt = written_for(Decision(major, oldest=8, newest=11))
    engine = engines.load(trt, plan)
    context = engine.create_execution_context()
    with pytest.raises(SetupError, match=r"\['x', 'y'\] are int32 on TensorRT 8.*--written-for"):
        double(context, call, [1, 2, 3])
    (dtype,) = {trt.nptype(engine.get_tensor_dtype(name)) for name in "xy"}
    assert double(context, call, [1, 2, 3], dtype)[:4] == [2, 4, 6, NEIGHBOUR]
