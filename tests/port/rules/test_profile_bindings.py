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
