import numpy as np
import pytest

from tests.shim.building.old_style import parse
from tests.shim.running import engines
from tests.shim.running.engines import BLANK, addresses, blank, filled
from tests.support import models
from trtcompat.cuda.cuda_python import import_driver

pytestmark = pytest.mark.versions("8.5", "10.16", "11.4")

CALLS = {
    "execute": lambda context, bindings: context.execute(bindings=bindings),
    "execute_v2": lambda context, bindings: context.execute_v2(bindings),
    "execute_async": lambda context, bindings: context.execute_async(1, bindings, 0),
    "execute_async_v2": lambda context, bindings: context.execute_async_v2(bindings, 0),
}
each_call = pytest.mark.parametrize("execute", CALLS.values(), ids=CALLS)


def explained(test):
    return pytest.mark.versions("11.4")(pytest.mark.usefixtures("without_bindings")(test))


@each_call
def test_every_call_binds_its_own_list(trt8, execute):
    context = engines.relu(trt8).create_execution_context()
    x, first, second = filled(-1, 2, 3), blank(3), blank(3)
    assert execute(context, addresses(x, first))
    assert execute(context, addresses(x, second))
    assert first.read() == second.read() == [0, 2, 3]


def test_work_stays_on_the_given_stream(trt8):
    cuda = engines.driver()
    context = engines.relu(trt8).create_execution_context()
    host, stream = cuda.pagelocked_zeros(3, np.float32), cuda.Stream()
    x, y = filled(-1, 2, 3), blank(3)
    assert context.execute_async_v2(bindings=addresses(x, y), stream_handle=stream.handle)
    cuda.memcpy_dtoh_async(host, int(y), stream)
    stream.synchronize()
    assert host.tolist() == [0, 2, 3]


@each_call
def test_the_last_profile_reads_the_last_slots(trt8, execute):
    context = engines.relu(trt8, (1, 2), (1, 3), (1, 4)).create_execution_context()
    x, y = filled(-1, 2, 3), blank(3)
    context.active_optimization_profile = 2
    assert context.set_binding_shape(4, (1, 3))
    assert execute(context, [0, 0, 0, 0, *addresses(x, y)])
    assert y.read() == [0, 2, 3]


@pytest.mark.parametrize(("index", "accepted"), [(0, True), (2, True), (4, False)])
def test_a_shape_is_set_through_the_first_profiles_index_or_the_current_ones(trt8, index, accepted):
    context = engines.relu(trt8, (1, 4), (1, 4), (1, 4)).create_execution_context()
    context.active_optimization_profile = 1
    assert context.set_binding_shape(2, (1, 3))
    assert context.set_binding_shape(index, (2, 3)) == accepted
    rows = 2 if accepted else 1
    assert [context.get_binding_shape(i)[0] for i in range(6)] == [-1, -1, rows, rows, -1, -1]
    x, y = filled([1] * 3, [1] * 3), blank(2, 3)
    assert context.execute_v2([0, 0, *addresses(x, y), 0, 0])
    assert y.read() == [[1] * 3, [1 if accepted else BLANK] * 3]


def test_a_shape_that_fits_only_another_profile_is_refused(trt8):
    context = engines.relu(trt8, (1, 2), (3, 4)).create_execution_context()
    assert not context.set_binding_shape(0, (4, 3))
    assert context.set_binding_shape(0, (2, 3))
    context.active_optimization_profile = 1
    assert [context.set_binding_shape(2, (n, 3)) for n in (2, 3, 1)] == [False, True, False]


def test_a_shape_input_is_set_through_the_same_indices(trt8):
    builder, network, config = parse(trt8, models.expand())
    for _ in range(3):
        profile = builder.create_optimization_profile()
        profile.set_shape_input("to", (1, 1), (2, 2), (4, 4))
        config.add_optimization_profile(profile)
    context = builder.build_engine(network, config).create_execution_context()
    context.active_optimization_profile = 1
    assert context.set_shape_input(0, (2, 3))
    assert not context.set_shape_input(6, (4, 4))
    assert context.get_shape(3) == [2, 3]


def test_another_profile_needs_its_shapes_set(trt8):
    context = engines.relu(trt8, (1, 2), (1, 4)).create_execution_context()
    assert context.set_binding_shape(0, (1, 3))
    context.set_optimization_profile_async(1, 0)
    assert not context.all_binding_shapes_specified
    assert context.set_input_shape("x", (1, 3))
    assert context.infer_shapes() == []  # until then, 8.5 overlooks the shape
    assert context.all_binding_shapes_specified


@each_call
def test_a_shape_input_needs_no_address(trt8, execute):
    builder, network, config = parse(trt8, models.expand())
    profile = builder.create_optimization_profile()
    profile.set_shape_input("to", (1, 1), (2, 2), (4, 4))
    config.add_optimization_profile(profile)
    context = builder.build_engine(network, config).create_execution_context()
    x, y = filled(7), blank(2, 3)
    assert not context.set_shape_input(0, (9, 9))
    assert context.set_shape_input(0, (2, 3))
    assert context.get_shape(0) == [2, 3]
    assert execute(context, [0, *addresses(x, y)])
    assert y.read() == [[7] * 3] * 2


@explained
def test_the_consumed_event_holds_for_one_call(trt8):
    context = engines.relu(trt8).create_execution_context()
    x, y = filled(-1, 2, 3), blank(3)
    _, event = import_driver().cuEventCreate(0)
    assert context.execute_async_v2(addresses(x, y), 0, event)
    assert y.read() == [0, 2, 3]
    assert context.get_input_consumed_event() == 0


@explained
@each_call
def test_a_short_list_is_refused(trt8, execute, said):
    context = engines.relu(trt8).create_execution_context()
    assert execute(context, addresses(blank(3))) is False
    assert "the list has 1 bindings, and profile 0 needs 2: ['x', 'y']" in said()


@explained
@each_call
def test_a_missing_shape_is_named(trt8, execute, said):
    context = engines.relu(trt8, (1, 4)).create_execution_context()
    x, y = filled(1, 2, 3), blank(3)
    assert execute(context, addresses(x, y)) is False
    assert y.read() == [BLANK] * 3
    assert "set_binding_shape has not been called for 'x'" in said()


@explained
@each_call
def test_a_null_binding_does_not_keep_the_last_address(trt8, execute, said):
    context = engines.relu(trt8).create_execution_context()
    x, y = filled(1, 2, 3), blank(3)
    assert execute(context, addresses(x, y))
    assert execute(context, addresses(0, y)) is False
    assert "binding 0 ('x') is null" in said()


@explained
def test_a_shape_outside_the_profile_is_explained(trt8, said):
    context = engines.relu(trt8, (1, 4)).create_execution_context()
    assert context.set_binding_shape(0, (5, 3)) is False
    assert "cannot be (5, 3). In profile 0 the engine takes (1, 3) to (4, 3)" in said()


@explained
def test_a_batch_size_is_never_dropped_silently(trt8, said):
    builder, network, config = parse(trt8, models.relu((1, 3)))
    builder.max_batch_size = 16
    context = builder.build_engine(network, config).create_execution_context()
    x, y = filled(*[(1, 2, 3)] * 16), blank(16, 3)
    assert context.execute(16, addresses(x, y))
    assert y.read()[:2] == [[1, 2, 3], [BLANK] * 3]
    assert "batch_size=16 is ignored" in said()


@explained
def test_a_batch_size_that_the_shape_holds_is_not_remarked_on(trt8, said):
    context = engines.relu(trt8, (1, 4)).create_execution_context()
    x, y = blank(4, 3), blank(4, 3)
    assert context.set_binding_shape(0, (4, 3))
    assert context.execute(4, addresses(x, y))
    assert said() == ""


@explained
@pytest.mark.parametrize(("shape", "product"), [((-1, 3), -3), ((-1, 3, -1), 3)])
def test_the_volume_of_a_dynamic_shape_is_explained(trt8, said, shape, product):
    assert trt8.volume(trt8.Dims(shape)) == product
    assert f"trt.volume({shape}) is {product}, which is not a size" in said()


@pytest.mark.simulated
@pytest.mark.versions("10.16", "11.4")
def test_a_data_dependent_output_keeps_its_unknown_length(trt8):
    engine = engines.load(trt8, engines.plan_of(trt8, models.nonzero(4)))
    context = engine.create_execution_context()
    assert tuple(context.get_binding_shape(engine["indices"])) == (1, -1)
    assert tuple(context.get_binding_shape(engine["negated"])) == (4,)
