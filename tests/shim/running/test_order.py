import pytest

from tests.shim.running import engines
from tests.shim.running.engines import addresses, blank, filled
from tests.support import models
from trtcompat.errors import InputError, SetupError, TrtCompatError

pytestmark = [pytest.mark.versions("11.4"), pytest.mark.usefixtures("without_bindings")]


def run_subtract(engine, call="execute_v2"):
    """What arrives in the third and the fourth binding."""
    buffers = filled(1, 5), filled(3, 1), blank(2), blank(2)
    stream = [0] if "async" in call else []
    assert getattr(engine.create_execution_context(), call)(addresses(*buffers), *stream)
    return buffers[2].read(), buffers[3].read()


@pytest.fixture
def plan(trt):
    """Its tensors are a, b, positive, difference; TensorRT 8 had the last two swapped."""
    return engines.built_once(engines.ready_made, models.subtract((2,)))


def test_a_script_that_lists_the_outputs_of_a_ready_made_plan_is_warned(plan, trt8, said):
    engine = engines.load(trt8, plan)
    assert list(engine) == ["a", "b", "positive", "difference"]
    assert "give --binding-order the plan's ONNX model" in said()
    assert run_subtract(engine) == ([0, 4], [-2, 4])


@pytest.mark.parametrize("call", ["execute_v2", "execute_async_v2"])
def test_one_that_never_asks_is_stopped(plan, trt8, call):
    engine = engines.load(trt8, plan)
    assert engine.get_binding_shape(0) == (2,)
    assert not engine.binding_is_input(2)
    for _ in range(2):
        with pytest.raises(SetupError, match=r"by position.*--binding-order"):
            run_subtract(engine, call)


def test_one_that_goes_by_name_hears_nothing(plan, trt8, said):
    engine = engines.load(trt8, plan)
    assert engine.get_binding_index("positive") == 2
    assert run_subtract(engine) == ([0, 4], [-2, 4])
    assert said() == ""


@pytest.mark.parametrize("call", ["execute_v2", "execute_async_v2"])
def test_a_plan_that_trtcompat_built_keeps_the_old_order(trt, written_for, said, call):
    plan = engines.built_once(engines.built_by_trtcompat, models.subtract((2,)))
    engine = engines.load(written_for(8), plan)
    said()
    assert run_subtract(engine, call) == ([-2, 4], [0, 4])
    assert [*map(engine.get_tensor_name, (2, 3))] == ["difference", "positive"]
    assert "trtcompat" not in engine.name
    assert said() == ""


@pytest.mark.parametrize("call", ["execute_v2", "execute_async_v2"])
def test_on_a_librarys_engine_each_caller_has_its_own_order(trt8, call):
    library = {"__name__": "modern", "__file__": "/site-packages/modern.py"}
    library["plan"] = engines.built_once(engines.built_by_trtcompat, models.subtract((2,)))
    library["runtime"] = trt8.Runtime(trt8.Logger())
    engine = library["engine"] = eval("runtime.deserialize_cuda_engine(plan)", library)
    assert eval("list(engine)", library)[2:] == ["positive", "difference"]
    assert [engine.get_tensor_name(2), engine[3]] == ["difference", "positive"]
    assert run_subtract(engine, call) == ([-2, 4], [0, 4])


def test_an_input_that_was_added_after_an_output_stays_there(trt8, said):
    engines.driver()
    builder = trt8.Builder(trt8.Logger())
    network = builder.create_network(1 << int(trt8.NetworkDefinitionCreationFlag.EXPLICIT_BATCH))
    x = network.add_input("x", trt8.float32, (2,))
    early = network.add_unary(x, trt8.UnaryOperation.NEG).get_output(0)
    late = network.add_input("late", trt8.float32, (2,))
    total = network.add_elementwise(early, late, trt8.ElementWiseOperation.SUM).get_output(0)
    early.name, total.name = "early", "total"
    network.mark_output(total)
    network.mark_output(early)
    engine = builder.build_engine(network, builder.create_builder_config())
    assert list(engine) == ["x", "early", "late", "total"]
    buffers = filled(1, 2), blank(2), filled(10, 20), blank(2)
    assert engine.create_execution_context().execute_v2(addresses(*buffers))
    assert (buffers[1].read(), buffers[3].read()) == ([-1, -2], [9, 18])
    assert "--binding-order" not in said()


@pytest.mark.parametrize("as_given", [str, lambda path: path, lambda path: [path]])
def test_the_model_gives_the_order(plan, written_for, tmp_path, as_given):
    (tmp_path / "m.onnx").write_bytes(models.subtract((2,)))
    trt = written_for(8, binding_order=as_given(tmp_path / "m.onnx"))
    assert run_subtract(engines.load(trt, plan)) == ([-2, 4], [0, 4])


@pytest.mark.parametrize(("content", "cause"), [(b"", "no outputs"), (b"ftrt", "as ONNX")])
def test_a_file_that_is_no_model_is_refused(written_for, tmp_path, content, cause):
    (tmp_path / "m.onnx").write_bytes(content)
    with pytest.raises(TrtCompatError, match=cause):
        written_for(8, binding_order=tmp_path / "m.onnx")


def test_a_plan_built_through_the_shim_is_not_warned_of(trt8, said):
    built = engines.load(trt8, engines.plan_of(trt8, models.subtract((2,))))
    assert list(engines.load(trt8, built.serialize())) == ["a", "b", "difference", "positive"]
    assert said() == ""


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
    assert "--binding-order" not in said()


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
