"""What an old script does around its network, in TensorRT 8's API."""

import numpy as np

from tests.support.models import T, node, onnx_model
from trtcompat.dtypes import numpy_dtype

EXPLICIT_BATCH = 1


def start(trt, flags=EXPLICIT_BATCH):
    builder = trt.Builder(trt.Logger(trt.Logger.ERROR))
    return builder, builder.create_network(flags), builder.create_builder_config()


def parse(trt, model, flags=EXPLICIT_BATCH):
    builder, network, config = start(trt, flags)
    parser = trt.OnnxParser(network, builder.logger)
    assert parser.parse(model), parser.get_error(0)
    return builder, network, config


def add_profile(builder, config, **shapes):
    profile = builder.create_optimization_profile()
    for name, three_shapes in shapes.items():
        profile.set_shape(name, *three_shapes)
    config.add_optimization_profile(profile)


def run(engine, feeds, batch_size=None):
    """Every binding after one run, by name. A batch size means implicit batch."""
    import pycuda.autoprimaryctx  # noqa: F401
    import pycuda.driver as cuda

    context = engine.create_execution_context()
    for name, array in feeds.items():
        assert array.dtype == numpy_dtype(engine.get_binding_dtype(name))
        if batch_size is None:
            assert context.set_binding_shape(engine[name], array.shape)
    batch = () if batch_size is None else (batch_size,)
    arrays = {}
    for index, name in enumerate(engine):
        shape = (*batch, *context.get_binding_shape(index))
        blank = np.full(shape, 99, numpy_dtype(engine.get_binding_dtype(index)))
        arrays[name] = np.ascontiguousarray(feeds.get(name, blank))
    buffers = {name: cuda.to_device(array) for name, array in arrays.items()}
    bindings = [int(buffer) for buffer in buffers.values()]
    assert context.execute(batch_size, bindings) if batch else context.execute_v2(bindings)
    return {name: cuda.from_device_like(buffers[name], arrays[name]) for name in arrays}


def relative_error(actual, expected):
    return np.linalg.norm(actual - expected) / np.linalg.norm(expected)


def perceptron(batch=8, width=64):
    """y = relu(x @ first) @ second, whose weights make up most of its plan"""
    random = np.random.default_rng(0)
    first, second = random.normal(0, width**-0.5, (2, width, width)).astype(np.float32)
    nodes = [
        node("MatMul", ["x", "first"], ["product"], name="first_layer"),
        node("Relu", ["product"], ["hidden"], name="activation"),
        node("MatMul", ["hidden", "second"], ["y"], name="second_layer"),
    ]
    shape = [batch, width]
    inputs, outputs = [("x", T.FLOAT, shape)], [("y", T.FLOAT, shape)]
    return onnx_model(nodes, inputs, outputs, first=first, second=second)


def noise(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape).astype(np.float32)
