import pytest

from tests.port.support import LOADED, port, reports, same_results


@pytest.mark.parametrize("binding", ["1", '"y"', "name='y'", "index=1", "[1, 'y'][unknown]"])
def test_engine_getters_take_an_index_or_a_name(binding):
    code = f"""
        unknown = len(str(logger)) % 2
        result = [
            tuple(engine.get_binding_shape({binding})),
            engine.get_binding_dtype({binding}).name,
            engine.get_location({binding}).name,
            engine.binding_is_input({binding}),
        ]
    """
    assert same_results(code, LOADED) == [(-1, 2), "FLOAT", "DEVICE", False]


def test_layout_getters():
    code = """
        result = [
            engine.get_binding_format(0).name,
            engine.get_binding_vectorized_dim(0),
            engine.is_shape_binding(0),
            engine.is_execution_binding(0),
        ]
    """
    assert same_results(code, LOADED) == ["LINEAR", -1, False, True]


@pytest.mark.parametrize("arguments", ["0, (3, 3)", "shape=(3, 3), binding=0", "0, shape=(3, 3)"])
def test_context_methods(arguments):
    code = f"""
        accepted = context.set_binding_shape({arguments})
        shape, strides = context.get_binding_shape(binding=1), context.get_strides(1)
        result = accepted, tuple(shape), tuple(strides)
    """
    assert same_results(code, LOADED) == (True, (3, 2), (2, 1))


@pytest.mark.parametrize("arguments", ["0, 0", "0, 'x'", "binding=0, profile_index=0"])
def test_profile_arguments_swap(arguments):
    code = f"result = [tuple(shape) for shape in engine.get_profile_shape({arguments})]"
    assert same_results(code, LOADED) == [(1, 3), (2, 3), (4, 3)]


def test_comparison_keeps_its_precedence():
    code = """
        result = [
            not engine.binding_is_input(0),
            engine.binding_is_input(0) + 1,
            engine.binding_is_input(1) == False,
            ["out", "in"][engine.binding_is_input(0)],
            f"{engine.binding_is_input(0)!s:>5} {not engine.binding_is_input(0)}",
        ]
    """
    assert same_results(code, LOADED) == [False, 2, True, "in", " True False"]


def test_method_passed_as_a_value():
    code = """
        resize = context.set_binding_shape
        result = list(filter(engine.binding_is_input, engine)), resize(0, (2, 3))
    """
    assert same_results(code, LOADED) == (["x"], True)


def test_nested_uses_are_all_rewritten():
    code = """
        context.set_binding_shape(engine.get_binding_index("x"), engine.get_profile_shape(0, 0)[2])
        result = tuple(context.get_binding_shape(engine.num_bindings - 1))
    """
    assert "_tensor_index" not in port(code, LOADED)
    assert same_results(code, LOADED) == (4, 2)


def test_parameter_may_be_either_whatever_this_file_passes():
    code = """
        def shape(engine, binding):
            return tuple(engine.get_binding_shape(binding))

        result = shape(engine, 0), globals()["shape"](engine, "y")
    """
    assert same_results(code, LOADED) == ((-1, 3), (-1, 2))


def test_variable_that_holds_the_name_is_reused_until_either_changes():
    code = """
        result = []
        for i in range(1):
            name = engine.get_binding_name(i)
            result.append(tuple(context.get_binding_shape(i)))
            i += 1
            result.append(tuple(engine.get_binding_shape(i)))
    """
    assert "context.get_tensor_shape(name)" in port(code, LOADED)
    assert same_results(code, LOADED) == [(-1, 3), (-1, 2)]


def test_one_variable_is_an_index_in_one_loop_and_a_name_in_the_next():
    code = """
        result = []
        for b in range(2):
            result.append(engine.binding_is_input(b))
        for b in engine:
            result.append(engine.binding_is_input(b))
    """
    assert "_tensor_name(engine," not in port(code, LOADED)
    assert same_results(code, LOADED) == [True, False, True, False]


def test_object_that_would_be_evaluated_twice_is_left_to_the_shim():
    code = "shape = load().get_binding_dtype(0)"
    assert reports(code) == [("ICudaEngine.get_binding_dtype", "shim")]


@pytest.mark.parametrize(
    "code",
    [
        "def ask(key: int):\n    return engine.binding_is_input(key)\nresult = ask('x')",
        "pattern = ''.join(['%.0sx'])\nresult = engine.binding_is_input(pattern % 1)",
        "keys = [1]\nkeys.append('x')\nresult = engine.binding_is_input(keys[-1])",
    ],
)
def test_name_that_looks_like_an_index(code):
    assert same_results(code, LOADED) is True


@pytest.mark.parametrize(
    "code",
    [
        "ask = engine.binding_is_input\nengine = None\nresult = ask(0)",
        "ask = engine.binding_is_input\nresult = ask(index=0)",
    ],
)
def test_kept_method_that_no_lambda_can_replace(code):
    assert same_results(code, LOADED, shim=True) is True
