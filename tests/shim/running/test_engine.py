import pytest

from tests.shim.running import engines

pytestmark = pytest.mark.versions("8.5", "10.16", "11.4")


def test_getters_take_an_index_or_a_name(trt8):
    engine = engines.relu(trt8)
    for index, name in enumerate(["x", "y"]):
        for binding in (index, name):
            assert tuple(engine.get_binding_shape(binding)) == (1, 3)
            assert engine.get_binding_dtype(binding) == trt8.float32
            assert engine.binding_is_input(binding) is (name == "x")
    assert tuple(engine.get_binding_shape(index=0)) == tuple(engine.get_binding_shape(name="x"))
    assert not engine.is_shape_binding(binding=0)
    assert engine.max_batch_size == 1
    assert engine.has_implicit_batch_dimension is False


def test_a_getter_works_as_a_callback(trt8):
    engine = engines.relu(trt8)
    assert list(filter(engine.binding_is_input, engine)) == ["x"]


def test_names_lead_to_indices(trt8):
    engine = engines.relu(trt8)
    assert (engine["y"], engine.get_binding_index("y"), len(engine)) == (1, 1, 2)
    assert engine["missing"] == engine.get_binding_index("missing") == -1


def test_the_index_of_an_unknown_name_is_not_the_last_binding(trt8):
    engine = engines.relu(trt8)
    assert engine.get_binding_name(engine["missing"]) is None
    assert engine[-1] == "y"


def test_each_profile_has_bindings_of_its_own(trt8):
    engine = engines.relu(trt8, (1, 2), (3, 8))
    assert list(engine) == ["x", "y", "x [profile 1]", "y [profile 1]"]
    assert engine.num_bindings == 4
    assert engine["y [profile 1]"] == 3


@pytest.mark.parametrize("binding", [0, 2, "x"])
def test_the_profile_query_takes_the_profile_first(trt8, binding):
    engine = engines.relu(trt8, (1, 2), (3, 8))
    by_position = engine.get_profile_shape(1, binding)
    by_keyword = engine.get_profile_shape(binding=binding, profile_index=1)
    assert [*map(tuple, by_position)] == [*map(tuple, by_keyword)] == [(3, 3), (3, 3), (8, 3)]


def test_a_dynamic_axis_stays_negative_on_the_engine(trt8):
    engine = engines.relu(trt8, (1, 4))
    context = engine.create_execution_context()
    assert context.set_binding_shape(0, (2, 3))
    assert tuple(engine.get_binding_shape(1)) == (-1, 3)
    assert tuple(context.get_binding_shape(1)) == (2, 3)


@pytest.mark.versions("10.16", "11.4")
@pytest.mark.usefixtures("without_bindings")
def test_an_unknown_binding_is_explained_once(trt8, said):
    engine = engines.relu(trt8)
    assert not engine.binding_is_input("z")
    assert not engine.binding_is_input("z")
    (line,) = said().splitlines()
    assert line.startswith(f"trtcompat: {__file__}:")
    assert line.endswith("The engine has no binding 'z'. It has ['x', 'y'].")


@pytest.mark.versions("10.16", "11.4")
def test_a_profile_that_fixes_an_axis_shows_it_on_inputs_and_outputs(trt8):
    engine = engines.relu(trt8, (1, 1), (4, 4), (2, 8))
    assert [engine.get_binding_shape(index)[0] for index in range(2, 6)] == [4, 4, -1, -1]
    context = engine.create_execution_context()
    context.active_optimization_profile = 1
    assert context.all_binding_shapes_specified
    assert tuple(context.get_binding_shape(3)) == (4, 3)
