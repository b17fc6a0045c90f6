from tests.port.support import LOADED, assert_left_alone, port, same_results


def test_indexing_and_iterating_are_left_alone():
    assert_left_alone("names = [engine[0], *engine, *(engine[i] for i in range(2))]", LOADED)


def test_counts_and_names():
    code = """
        per_profile = engine.num_bindings // engine.num_optimization_profiles
        result = len(engine), per_profile, engine.get_binding_name(index=1)
    """
    assert same_results(code, LOADED) == (2, 2, "y")


def test_unknown_name_still_gives_minus_one():
    code = """
        result = [engine.get_binding_index("y"), engine["y"], *map(engine.get_binding_index, "xz")]
    """
    assert same_results(code, LOADED) == [1, 1, 0, -1]


def test_subscript_that_may_be_either():
    code = """
        def look_up(key):
            return engine[key]

        result = look_up(0), look_up("y"), engine.num_bindings
    """
    assert same_results(code, LOADED) == ("x", 1, 2)


def test_reversed_needed_the_length():
    assert same_results("result = list(reversed(engine))", LOADED) == ["y", "x"]


def test_no_helper_where_the_script_hides_a_builtin_that_it_needs():
    code = "list = ['y']\nresult = engine.get_binding_index(list[0])"
    assert same_results(code, LOADED, shim=True) == 1


def test_polygraphys_count_of_bindings():
    code = "from polygraphy.backend.trt import util\nn = util.get_bindings_per_profile(engine)\n"
    assert port(code, LOADED) == LOADED + "n = engine.num_io_tensors\n"
