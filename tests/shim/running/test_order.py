import pytest

from tests.shim.running import engines
from tests.shim.running.engines import addresses, blank, filled
from tests.support import models
from trtcompat.errors import InputError

pytestmark = [pytest.mark.versions("11.4"), pytest.mark.usefixtures("without_bindings")]


@pytest.fixture
def plan(trt):
    """Its tensors are a, b, positive, difference; TensorRT 8 had the last two swapped."""
    return engines.ready_made(models.subtract((2,)))


def test_several_outputs_of_a_ready_made_plan_are_warned_of(plan, trt8, said):
    assert list(engines.load(trt8, plan)) == ["a", "b", "positive", "difference"]
    assert "pin the order that it expects with --binding-order" in said()


def test_a_plan_built_through_the_shim_is_not_warned_of(trt8, said):
    built = engines.load(trt8, engines.plan_of(trt8, models.subtract((2,))))
    assert list(engines.load(trt8, built.serialize())) == ["a", "b", "difference", "positive"]
    assert said() == ""


def test_int64_in_a_ready_made_plan_is_warned_of(trt8, said):
    engine = engines.load(trt8, engines.ready_made(models.lookup()))
    assert engine.get_binding_dtype("ids") == trt8.int64
    assert "['ids'] are int64, where TensorRT 8 had int32" in said()


def test_a_plan_that_other_code_loaded_is_warned_of_once_it_is_used_by_index(plan, trt8, said):
    modern = {"__name__": "modern", "__file__": "/site-packages/modern.py", "plan": plan}
    modern["runtime"] = trt8.Runtime(trt8.Logger(trt8.Logger.INTERNAL_ERROR))
    engine = eval("runtime.deserialize_cuda_engine(plan)", modern)
    assert list(engine) == ["a", "b", "positive", "difference"]
    assert "--binding-order" not in said()
    assert engine.get_binding_name(2) == "positive"
    assert "--binding-order" in said()


@pytest.mark.parametrize("call", ["execute_v2", "execute_async_v2"])
def test_a_pinned_order_holds_for_names_and_buffers(plan, written_for, said, call):
    trt = written_for(8, binding_order=["b", "a", "difference", "positive"])
    engine = engines.load(trt, plan)
    assert list(engine) == [*map(engine.get_tensor_name, range(4))]
    assert list(engine) == ["b", "a", "difference", "positive"]
    b, a, difference, positive = filled(3, 1), filled(1, 5), blank(2), blank(2)
    stream = [0] if "async" in call else []
    execute = getattr(engine.create_execution_context(), call)
    assert execute(addresses(b, a, difference, positive), *stream)
    assert (difference.read(), positive.read()) == ([-2, 4], [0, 4])
    assert "pin the order" not in said()


def test_each_engine_takes_the_order_that_fits_it(plan, written_for):
    trt = written_for(8, binding_order=[["difference", "positive"], ["y", "x"]])
    assert list(engines.load(trt, plan)) == ["a", "b", "difference", "positive"]
    assert list(engines.relu(trt)) == ["y", "x"]


def test_a_misspelt_order_is_not_passed_over(plan, written_for, said):
    trt = written_for(8, binding_order=["diff", "positive"])
    assert list(engines.load(trt, plan))[2:] == ["positive", "difference"]
    assert "No pinned binding order fits" in said()


@pytest.mark.parametrize("order", ["x,y", ["x", "x"], ["x", 1], [["x"], "y"], {"x", "y"}, [""]])
def test_a_malformed_order_is_refused(written_for, order):
    with pytest.raises(InputError, match="binding order"):
        written_for(8, binding_order=order)
