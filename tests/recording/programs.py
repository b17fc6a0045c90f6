"""Programs that run an engine, each in its own way."""

import contextlib

import numpy as np

import trtcompat
from tests.support.models import T, node, onnx_model
from trtcompat.backends.library import library_of
from trtcompat.builder import build_plan
from trtcompat.cuda import find_provider
from trtcompat.dtypes import numpy_dtype

X = np.float32([[1, -2, 3], [6, 5, -4]])


def model(factor=2, outputs=("scaled", "negated"), batch=2):
    """scaled = factor * x, negated = -x, and best = argmax(x)"""
    types = {"best": (T.INT64, [batch]), "narrow": (T.INT32, [batch])}
    return onnx_model(
        [
            node("Mul", ["x", "factor"], ["scaled"]),
            node("Neg", ["x"], ["negated"]),
            node("ArgMax", ["x"], ["best"], axis=1, keepdims=0),
            node("Cast", ["best"], ["narrow"], to=T.INT32),
        ],
        [("x", T.FLOAT, [batch, 3])],
        [(name, *types.get(name, (T.FLOAT, [batch, 3]))) for name in outputs],
        factor=np.float32(factor),
    )


def with_library(*inputs, **options):
    with trtcompat.build(model(**options)) as engine:
        return [engine.run({"x": x}) for x in inputs or [X]]


def by_hand(trt, source, launch, x=X):
    """Owns its buffers. `launch` gets the context, their addresses by name, and a stream."""
    library, provider = library_of(trt), find_provider()
    with provider.context.active(), contextlib.ExitStack() as stack:
        runtime = trt.Runtime(library.log.logger)
        engine = runtime.deserialize_cuda_engine(build_plan(library, source))
        stream = stack.enter_context(contextlib.closing(provider.create_stream()))
        names = [engine.get_tensor_name(index) for index in range(engine.num_io_tensors)]
        arrays = {
            name: np.empty(tuple(engine.get_tensor_shape(name)), numpy_dtype(dtype))
            for name, dtype in zip(names, map(engine.get_tensor_dtype, names))
        }
        addresses = {name: provider.allocate(array.nbytes) for name, array in arrays.items()}
        for address in addresses.values():
            stack.callback(provider.free, address)
        stream.upload(addresses["x"], x.ctypes.data, x.nbytes)
        context = engine.create_execution_context()
        launch(context, addresses, stream)
        for name, array in arrays.items():
            stream.download(array.ctypes.data, addresses[name], array.nbytes)
        stream.synchronize()
        del context, engine
    return arrays


def by_name(*order):
    def launch(context, addresses, stream):
        for name in order or addresses:
            context.set_tensor_address(name, addresses[name])
        context.execute_async_v3(stream_handle=stream.handle)

    return launch


def by_list(context, addresses, stream):
    stream.synchronize()
    context.execute_v2(list(addresses.values()))
