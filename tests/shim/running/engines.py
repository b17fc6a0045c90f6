"""Engines and device buffers for the tests of the run-time side."""

import numpy as np

from tests.shim.building.old_style import add_profile, parse
from tests.support import models
from trtcompat.backends.library import find_tensorrt
from trtcompat.builder.plan import build_plan

BLANK = 99
_plans = {}


def load(trt, plan):
    return trt.Runtime(trt.Logger(trt.Logger.INTERNAL_ERROR)).deserialize_cuda_engine(plan)


def plan_of(trt, model, *batch_ranges):
    """Built by the old script, with one profile of "x" for each (smallest, largest) batch."""
    builder, network, config = parse(trt, model, 1 if _needs_flag(trt) else 0)
    for low, high in batch_ranges:
        add_profile(builder, config, x=((low, 3), (low, 3), (high, 3)))
    return builder.build_serialized_network(network, config)


def _needs_flag(trt):
    return hasattr(trt.NetworkDefinitionCreationFlag, "EXPLICIT_BATCH")


def relu(trt, *batch_ranges):
    """With no range, the batch is fixed at 1."""
    return load(trt, plan_of(trt, models.relu(("n" if batch_ranges else 1, 3)), *batch_ranges))


def ready_made(model, name=None, largest_batch=None):
    """A plan as the installed TensorRT builds it with no shim."""
    library = find_tensorrt()
    logger = library.log.logger
    builder = library.trt.Builder(logger)
    network = library.unpatched(builder).create_network(1 if library.can.bindings else 0)
    parser = library.trt.OnnxParser(network, logger)
    assert library.unpatched(parser).parse(model)
    config = builder.create_builder_config()
    if name is not None:
        library.unpatched(network).name = name
    if largest_batch is not None:
        add_profile(builder, config, x=((1, 3), (1, 3), (largest_batch, 3)))
    return bytes(library.unpatched(builder).build_serialized_network(network, config))


def built_by_trtcompat(model):
    return bytes(build_plan(find_tensorrt(), model))


def built_once(build, *arguments):
    """A real build takes seconds."""
    key = str(find_tensorrt()), build, arguments
    if key not in _plans:
        driver()
        _plans[key] = build(*arguments)
    return _plans[key]


def driver():
    import pycuda.autoprimaryctx  # noqa: F401
    import pycuda.driver as cuda

    return cuda


class Buffer:
    """An array on the device, usable as an address."""

    def __init__(self, array):
        self._like = array
        self._memory = driver().to_device(array)

    def __int__(self):
        return int(self._memory)

    def read(self):
        driver().Context.synchronize()
        return driver().from_device_like(self._memory, self._like).tolist()


def filled(*rows):
    return Buffer(np.array(rows, np.float32))


def blank(*shape):
    return Buffer(np.full(shape, BLANK, np.float32))


def addresses(*buffers):
    return [int(buffer) for buffer in buffers]
