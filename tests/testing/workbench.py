"""Plain TensorRT and pycuda calls, so that the simulator is tested without the library."""

import numpy as np

from trtcompat.backends.library import library_of
from trtcompat.dtypes import numpy_dtype


def errors_of(trt):
    """A context manager that collects what TensorRT logs."""
    return library_of(trt).log.capture()


def parse(trt, model, path=None):
    logger = library_of(trt).log.logger
    builder = trt.Builder(logger)
    network = builder.create_network(1)
    parser = trt.OnnxParser(network, logger)
    parser.parse(model, path)
    return builder, network, parser


def finish(builder, network, shapes=None, values=None, config=None):
    config = config or builder.create_builder_config()
    if shapes or values:
        profile = builder.create_optimization_profile()
        for name, bounds in (shapes or {}).items():
            profile.set_shape(name, *bounds)
        for name, bounds in (values or {}).items():
            profile.set_shape_input(name, *bounds)
        config.add_optimization_profile(profile)
    return builder.build_serialized_network(network, config)


def build_plan(trt, model, **settings):
    builder, network, parser = parse(trt, model)
    assert not parser.num_errors, parser.get_error(0)
    return finish(builder, network, **settings)


def load(trt, plan):
    return trt.Runtime(library_of(trt).log.logger).deserialize_cuda_engine(plan)


def infer(cuda, engine, **feeds):
    context, buffers, results = engine.create_execution_context(), {}, {}
    for name, array in feeds.items():
        assert context.set_input_shape(name, array.shape)
    for name in engine:
        dtype = numpy_dtype(engine.get_tensor_dtype(name))
        array = feeds.get(name, np.zeros(tuple(context.get_tensor_shape(name)), dtype))
        assert array.dtype == dtype
        buffers[name], results[name] = cuda.mem_alloc(array.nbytes or 1), array
        cuda.memcpy_htod(buffers[name], array.reshape(-1).view(np.uint8))
    assert context.execute_v2([int(buffer) for buffer in buffers.values()])
    for name in results.keys() - feeds.keys():
        cuda.memcpy_dtoh(results[name].reshape(-1).view(np.uint8), buffers[name])
    return {name: array for name, array in results.items() if name not in feeds}
