"""I/O types, output order and workspace limits, on the real builder."""

import pytest

from benchmarks.models import resnet18
from tests.builder import models
from tests.builder.workbench import Workbench
from tests.support.models import linear, subtract
from trtcompat.builder.model import OnnxModel
from trtcompat.builder.onnx_inputs import with_int32_inputs
from trtcompat.builder.profiles import add_profiles
from trtcompat.errors import BuildError

pytestmark = pytest.mark.real_builder

NARROWED = [("ids", "INT32"), ("shift", "FLOAT"), ("best", "INT32"), ("scores", "FLOAT")]


def test_static_int64_io_becomes_int32_every_time(rtx):
    bench = Workbench(rtx, models.tokens())
    for _ in range(2):
        assert bench.build(int32_io=True) is not None
        assert bench.built_io == NARROWED


def test_dynamic_int64_inputs_are_narrowed_before_parsing(rtx):
    bench = Workbench(rtx, with_int32_inputs(OnnxModel(models.tokens("n"))).data)
    add_profiles(rtx, bench.builder, bench.network, bench.config, {"ids": ((1,), (2,), (4,))})
    assert bench.build(int32_io=True) is not None
    assert bench.built_io == NARROWED


def test_a_dynamic_input_is_retyped_or_refused_but_never_corrupted(rtx):
    bench = Workbench(rtx, linear("n"))
    add_profiles(rtx, bench.builder, bench.network, bench.config, {"x": (4, 3)})
    if rtx.module.ITensor.dtype.fset is None:
        with pytest.raises(BuildError, match="cannot change the input 'x' to HALF"):
            bench.build(io_types={"x": rtx.trt.float16})
    else:
        assert bench.build(io_types={"x": rtx.trt.float16}) is not None
    assert bench.build() is not None
    assert bench.built_io == [("x", "FLOAT"), ("y", "FLOAT")]


@pytest.mark.parametrize("half", [False, True])
def test_assigned_io_types(rtx, half):
    bench = Workbench(rtx, linear(2))
    assert bench.build(half=half, io_types=dict.fromkeys("xy", rtx.trt.float16)) is not None
    assert bench.built_io == [("x", "HALF"), ("y", "HALF")]


def test_int8_io_is_refused_without_a_scale(rtx):
    with pytest.raises(BuildError, match="'y' cannot be made INT8"):
        Workbench(rtx, linear(2)).build(io_types={"y": rtx.trt.int8})


def test_old_output_order_holds_with_casts_and_is_undone(rtx):
    bench = Workbench(rtx, subtract())
    declared = bench.io()
    plan = bench.build(old_output_order=True, io_types={"difference": rtx.trt.float16})
    assert plan is not None
    assert bench.built_io[2:] == [("difference", "HALF"), ("positive", "FLOAT")]
    assert bench.io() == declared


def test_a_small_workspace_is_lifted_only_on_request(rtx):
    bench = Workbench(rtx, resnet18(32))
    pool = rtx.trt.MemoryPoolType.WORKSPACE
    bench.config.set_memory_pool_limit(pool, 1 << 10)
    assert bench.build() is None
    assert bench.build(relax_workspace=True) is not None
    assert "workspace limit of 1024 bytes is too small" in bench.notes[0]
    assert bench.config.get_memory_pool_limit(pool) == 1 << 10
