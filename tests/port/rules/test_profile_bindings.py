import pytest

from tests.port.support import ANSWER, LOADED, READY, assert_left_alone, reports, same_results


def test_second_profile_runs_on_the_shim():
    code = """
        plan = make_plan(profiles=[[(1, 3)] * 3, [(2, 3), (2, 3), (4, 3)]])
        engine = trt.Runtime(logger).deserialize_cuda_engine(plan)
        context = engine.create_execution_context()
        context.set_optimization_profile_async(1, stream.handle)
        context.set_binding_shape(2, (2, 3))
        context.execute_async_v2([0, 0, *bindings], stream.handle)
        result = answer()
    """
    assert same_results(code, READY, shim=True) == ANSWER


@pytest.mark.parametrize(
    "code",
    [
        "index = engine.get_binding_index(f'x [profile {k}]')",
        "first = k * (engine.num_bindings // engine.num_optimization_profiles)",
        "for p in profiles:\n    config.add_optimization_profile(p)\nengine.num_bindings",
        "total = engine.num_bindings\neach = total // engine.num_optimization_profiles",
        "def use(k=0):\n    context.active_optimization_profile = k\n    context.execute_v2(b)",
    ],
)
def test_signs_of_several_profiles(code):
    assert ("profile-bindings", "shim") in reports(code, LOADED)


def test_named_tensors_may_switch_profiles():
    assert_left_alone("context.set_optimization_profile_async(1, stream.handle)", READY)


@pytest.mark.parametrize(
    "code",
    [
        "each = int(engine.num_bindings / engine.num_optimization_profiles)\nfirst = k * each",
        "each = engine.num_bindings // engine.num_optimization_profiles\nsecond = each + 1",
        "each = engine.num_bindings // engine.num_optimization_profiles\nrange(each, stop)",
        "each = engine.num_bindings // 2",
        "context.set_binding_shape(2 * context.active_optimization_profile, shape)",
        "def add(p):\n    config.add_optimization_profile(p)\nadd(a)\nadd(b)\nlen(engine)",
    ],
)
def test_indirect_signs_of_several_profiles(code):
    assert ("profile-bindings", "shim") in reports(code, LOADED)


def test_first_run_alone_needs_no_shim():
    code = """
        each = int(engine.num_bindings / engine.num_optimization_profiles)
        result = [0] * each, [engine.get_binding_name(i) for i in range(each)]
    """
    assert same_results(code, LOADED) == ([0, 0], ["x", "y"])


def test_execute_v2_on_another_profile_is_for_review():
    code = "context.set_optimization_profile_async({}, 0)\ncontext.execute_v2(bindings)"
    assert reports(code.format(1), READY) == [("profile-bindings", "review")]
    assert_left_alone(code.format(0), READY)


RUN_OF = """
    def load(profile={}):
        context.set_optimization_profile_async(profile, 0)
        each = engine.num_bindings // engine.num_optimization_profiles
        return [engine.get_binding_name(i) for i in range(profile * each, profile * each + each)]

    result = load()
"""


def test_offsets_need_no_shim_where_the_one_profile_that_is_built_is_chosen():
    builds = "\n    def build(profile):\n        config.add_optimization_profile(profile)\n"
    assert same_results(RUN_OF.format(0) + builds, LOADED) == ["x", "y"]
    assert ("profile-bindings", "shim") in reports(RUN_OF.format(1) + builds, LOADED)
    assert ("profile-bindings", "shim") in reports(RUN_OF.format(0), LOADED)
