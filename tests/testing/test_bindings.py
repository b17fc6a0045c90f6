"""Simulated classes behave as pybind11's do. With --gpu, the real ones take the same tests."""

import weakref

import pytest

from tests.support import models
from tests.testing.workbench import build_plan, load


def test_enum_members_are_not_integers(trt):
    member = trt.DataType.HALF
    assert member != 1
    assert trt.DataType(1) == member
    assert trt.DataType(1) is not member
    assert (member.name, member.value, member.itemsize) == ("HALF", 1, 2)
    assert (str(member), repr(member)) == ("DataType.HALF", "<DataType.HALF: 1>")
    assert trt.DataType(40).name == "???"
    assert trt.Logger.ERROR < trt.ILogger.Severity.INFO
    with pytest.raises(TypeError):
        1 << member


def test_dims_compare_with_sequences_only(trt):
    dims = trt.Dims([1, 2, 3])
    assert dims == (1, 2, 3)
    assert dims == [1, 2, 3]
    assert (dims[-1], dims[1:], repr(dims)) == (3, (2, 3), "(1, 2, 3)")
    assert trt.DimsHW(4, 5).w == 5
    for misuse in ("dims == dims", "dims == None", "hash(dims)", "(1,) + dims"):
        with pytest.raises(TypeError):
            eval(misuse)


def test_a_plan_is_a_buffer_but_not_bytes(trt):
    plan = build_plan(trt, models.relu((1, 3)))
    assert plan
    assert not isinstance(plan, bytes)
    assert plan.nbytes == len(bytes(plan)) == memoryview(plan).nbytes
    with pytest.raises(TypeError):
        len(plan)


def test_arguments_are_checked_by_type(trt):
    config = trt.Builder(trt.Logger()).create_builder_config()
    with pytest.raises(TypeError, match="incompatible function arguments"):
        config.set_memory_pool_limit(trt.MemoryPoolType.WORKSPACE, 1e9)
    with pytest.raises(TypeError, match="incompatible function arguments"):
        config.set_flag(trt.DataType.HALF)
    with pytest.raises(AttributeError):
        config.no_such_setting = 1


def test_a_subclass_must_call_the_base_constructor(trt):
    class Forgetful(trt.ILogger):
        def __init__(self):
            pass

    with pytest.raises(TypeError, match="must be called when overriding __init__"):
        Forgetful()


def test_a_context_keeps_its_engine_and_hands_back_the_same_object(trt):
    engine = load(trt, build_plan(trt, models.relu((1, 3))))
    context, reference = engine.create_execution_context(), weakref.ref(engine)
    del engine
    assert context.engine is reference()
    del context
    assert reference() is None


def test_a_patched_method_does_not_reach_other_methods(trt, monkeypatch):
    engine = load(trt, build_plan(trt, models.relu((1, 3))))
    monkeypatch.setattr(trt.ICudaEngine, "get_tensor_name", lambda self, index: "patched")
    assert (engine.get_tensor_name(0), engine[0]) == ("patched", "x")
