"""Data-dependent shapes in a script written for TensorRT 10."""

import numpy as np
import pytest

from tests.shim.building.old_style import parse
from tests.shim.running import engines
from tests.support import models
from trtcompat.backends.library import find_tensorrt
from trtcompat.shim.features.named_tensors import allocators

pytestmark = pytest.mark.versions("8.5", "8.6", "10.16")
LENGTH = 1000


@pytest.fixture
def trt10(trt, written_for):
    if find_tensorrt().can.compiles_at_run_time:
        pytest.skip("TensorRT-RTX cannot build data-dependent shapes")
    return written_for(10)


def allocator_of(trt, method, spare=0):
    """It gives what it is asked for, plus `spare` bytes, through the one method."""

    def reallocate(self, tensor_name, memory, size, alignment, stream=None):
        self.size, self.memory = size, engines.driver().mem_alloc(size + spare + 1)
        return int(self.memory)

    def notify_shape(self, tensor_name, shape):
        self.shape = tuple(shape)

    methods = {method: reallocate, "notify_shape": notify_shape}
    return type("Allocator", (trt.IOutputAllocator,), methods)()


def indices_found(trt, allocator, counts):
    """The model is static, and is built with no profile."""
    engine = engines.load(trt, engines.plan_of(trt, models.nonzero(LENGTH)))
    context, negated = engine.create_execution_context(), engines.blank(LENGTH)
    assert context.set_output_allocator("indices", allocator)
    assert context.get_output_allocator("indices") is allocator
    context.set_tensor_address("negated", int(negated))
    dtype = trt.nptype(engine.get_tensor_dtype("indices"))
    for count in counts:
        x = engines.Buffer((np.arange(LENGTH) < count).astype(np.float32))
        context.set_tensor_address("x", int(x))
        assert context.execute_async_v3(0)
        engines.driver().Context.synchronize()
        yield engines.driver().from_device(allocator.memory, allocator.shape, dtype)


def test_a_static_model_needs_no_profile_to_build_an_engine_directly(trt10):
    builder, network, config = parse(trt10, models.nonzero(LENGTH), 0)
    engine = builder.build_engine_with_config(network, config)
    assert tuple(engine.get_tensor_shape("indices")) == (1, -1)


@pytest.mark.parametrize("method", ["reallocate_output", "reallocate_output_async"])
def test_an_allocator_is_asked_for_enough(trt10, method):
    allocator, counts = allocator_of(trt10, method), (2, LENGTH, 3, 900)
    for count, indices in zip(counts, indices_found(trt10, allocator, counts)):
        assert indices.tolist() == [list(range(count))]
        assert allocator.size >= indices.nbytes


@pytest.mark.versions("8.5")
def test_an_output_that_outgrows_the_request_is_explained(trt10, said, monkeypatch):
    if not find_tensorrt().version.startswith("8.5"):
        pytest.skip("only TensorRT 8.5 asks its allocator for too little")
    monkeypatch.setattr(allocators, "LEAST_ROOM_FOR_INDICES", 0)
    allocator = allocator_of(trt10, "reallocate_output", spare=4 * LENGTH)
    warned = ["wrote more" in said() for _ in indices_found(trt10, allocator, (2, LENGTH))]
    assert warned == [False, True]
