"""Ask a modern TensorRT what its named-tensor API does, and print the answers as JSON.

`named_probe.rtx-1.4.json` holds what real TensorRT-RTX 1.4 answered on a Hopper GPU.

    python named_probe.py OUT.json [SCENARIO ...]

Where only TensorRT-RTX is installed, it is imported as `tensorrt`.
"""

import importlib.util
import sys

if "tensorrt" not in sys.modules and importlib.util.find_spec("tensorrt_rtx"):
    sys.modules["tensorrt"] = importlib.import_module("tensorrt_rtx")

from probing import LOGGER, RUNTIME, T, ask, cuda, helper, np, onnx_bytes, record, run, trt


def build(model, configure=lambda builder, config: None):
    builder = trt.Builder(LOGGER)
    network = builder.create_network(0)
    parser = trt.OnnxParser(network, LOGGER)
    assert parser.parse(model), parser.get_error(0)
    config = builder.create_builder_config()
    configure(builder, config)
    return RUNTIME.deserialize_cuda_engine(builder.build_serialized_network(network, config))


def enqueue(context, **arrays):
    """Bind by name, run on a stream of its own, and return the last array."""

    def call(addresses):
        for name, address in zip(arrays, addresses):
            context.set_tensor_address(name, address)
        stream = cuda.Stream()
        ok = context.execute_async_v3(stream.handle)
        stream.synchronize()
        return ok

    return run(call, *arrays.values())


def static(answers):
    engine = build(
        onnx_bytes(
            [
                helper.make_node("Add", ["zeta", "alpha"], ["sum"]),
                helper.make_node("Relu", ["sum"], ["act"]),
            ],
            [("zeta", T.FLOAT, [1, 4]), ("alpha", T.FLOAT, [1, 4])],
            [("act", T.FLOAT, [1, 4]), ("sum", T.FLOAT, [1, 4])],
        )
    )
    context = engine.create_execution_context()
    ask(
        answers,
        {**locals(), "enqueue": enqueue},
        "list(engine)",
        "len(engine)",
        "engine['alpha']",
        "engine[9]",
        "engine.get_tensor_name(9)",
        "engine.get_tensor_mode('missing')",
        "context.set_input_shape('zeta', (2, 4))",
        "context.set_input_shape('act', (1, 4))",
        "context.set_tensor_address('missing', 256)",
        "enqueue(context, zeta=ramp(1, 4))",
        "enqueue(context, zeta=ramp(1, 4), alpha=ramp(1, 4), sum=blank(1, 4), act=blank(1, 4))",
        "run(context.execute_v2, ramp(1, 4), ramp(1, 4), blank(1, 4), blank(1, 4))",
        "RUNTIME.deserialize_cuda_engine(b'not a plan')",
        "RUNTIME.deserialize_cuda_engine(None)",
    )


def profiles(answers):
    def configure(builder, config):
        for low, best, high in ((1, 2, 4), (5, 6, 8)):
            profile = builder.create_optimization_profile()
            profile.set_shape("x", (low, 2), (best, 2), (high, 2))
            config.add_optimization_profile(profile)

    engine = build(
        onnx_bytes(
            [helper.make_node("Relu", ["x"], ["y"])],
            [("x", T.FLOAT, ["n", 2])],
            [("y", T.FLOAT, ["n", 2])],
        ),
        configure,
    )
    context = engine.create_execution_context()
    stream = cuda.Stream()
    ask(
        answers,
        {**locals(), "enqueue": enqueue},
        "list(engine)",
        "engine.get_tensor_profile_shape('x', 1)",
        "context.get_tensor_shape('y')",
        "enqueue(context, x=ramp(3, 2), y=blank(3, 2))",
        "context.set_input_shape('x', (9, 2))",
        "context.set_input_shape('x', (3, 2))",
        "context.get_tensor_shape('y')",
        "enqueue(context, x=ramp(3, 2), y=blank(3, 2))",
        "context.set_optimization_profile_async(1, stream.handle)",
        "stream.synchronize()",
        "context.get_tensor_shape('x')",
        "context.set_input_shape('x', (5, 2))",
        "enqueue(context, x=ramp(5, 2), y=blank(5, 2))",
        "setattr(context, 'active_optimization_profile', 0)",
        "engine.create_execution_context().active_optimization_profile",
    )


def shape_tensor(answers):
    def configure(builder, config):
        profile = builder.create_optimization_profile()
        profile.set_shape_input("to", (1, 2), (2, 3), (4, 5))
        config.add_optimization_profile(profile)

    engine = build(
        onnx_bytes(
            [helper.make_node("Expand", ["x", "to"], ["y"])],
            [("to", T.INT64, [2]), ("x", T.FLOAT, [1, 1])],
            [("y", T.FLOAT, ["h", "w"])],
        ),
        configure,
    )
    context = engine.create_execution_context()
    to = cuda.pagelocked_empty(2, np.int64)
    to[:] = 2, 3
    ask(
        answers,
        {**locals(), "enqueue": enqueue},
        "list(engine)",
        "engine.is_shape_inference_io('to')",
        "engine.get_tensor_location('to')",
        "engine.get_tensor_dtype('to')",
        "context.infer_shapes()",
        "context.set_tensor_address('to', to.ctypes.data)",
        "context.get_tensor_shape('y')",
        "enqueue(context, x=ramp(1, 1), y=blank(2, 3))",
    )


def int64(answers):
    engine = build(
        onnx_bytes(
            [
                helper.make_node("Gather", ["table", "ids"], ["rows"]),
                helper.make_node("ArgMax", ["rows"], ["best"], axis=1, keepdims=0),
            ],
            [("ids", T.INT64, [3])],
            [("best", T.INT64, [3])],
            table=np.array([[0, 0, 1], [1, 0, 0], [0, 1, 0]], np.float32),
        )
    )
    context = engine.create_execution_context()
    ask(
        answers,
        {**locals(), "enqueue": enqueue},
        "engine.get_tensor_dtype('ids')",
        "engine.get_tensor_dtype('best')",
        "enqueue(context, ids=np.array([2, 0, 1]), best=blank(3, dtype=np.int64))",
    )


if __name__ == "__main__":
    record((static, profiles, shape_tensor, int64))
