"""Ask a TensorRT module what its legacy API does, and print the answers as JSON.

Written only against the TensorRT 8 API and pycuda, as an old script would be.
`legacy_probe.trt-8.5.3.json` holds what real TensorRT 8.5.3 answered on a Hopper GPU.

    python legacy_probe.py OUT.json [SCENARIO ...]
"""

from probing import LOGGER, RUNTIME, T, ask, blank, cuda, helper, np, onnx_bytes, ramp, record, trt

EXPLICIT = 1 << int(trt.NetworkDefinitionCreationFlag.EXPLICIT_BATCH)


def from_onnx(model, configure=lambda builder, config: None):
    builder = trt.Builder(LOGGER)
    network = builder.create_network(EXPLICIT)
    parser = trt.OnnxParser(network, LOGGER)
    assert parser.parse(model), parser.get_error(0)
    config = builder.create_builder_config()
    config.max_workspace_size = 1 << 28
    configure(builder, config)
    return builder.build_engine(network, config)


def static(answers):
    engine = from_onnx(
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
    stream = cuda.Stream()
    io = (ramp(1, 4), ramp(1, 4), blank(1, 4), blank(1, 4))
    ask(
        answers,
        locals(),
        "engine.num_bindings",
        "len(engine)",
        "list(engine)",
        "engine[0]",
        "engine[-1]",
        "engine[9]",
        "engine['alpha']",
        "engine['missing']",
        "engine.get_binding_index('act')",
        "engine.get_binding_index('missing')",
        "engine.get_binding_name(9)",
        "engine.binding_is_input(1)",
        "engine.binding_is_input('act')",
        "engine.binding_is_input('missing')",
        "engine.get_binding_shape(0)",
        "engine.get_binding_shape('act')",
        "engine.get_binding_shape(0)[1:]",
        "engine.get_binding_dtype(2)",
        "engine.get_binding_dtype('zeta')",
        "engine.get_binding_format(0)",
        "engine.get_binding_vectorized_dim(0)",
        "engine.get_location(0)",
        "engine.is_shape_binding(0)",
        "engine.is_execution_binding(0)",
        "engine.max_batch_size",
        "engine.has_implicit_batch_dimension",
        "engine.num_optimization_profiles",
        "engine.get_profile_shape(0, 0)",
        "context.get_binding_shape(2)",
        "context.get_strides(0)",
        "context.all_binding_shapes_specified",
        "context.all_shape_inputs_specified",
        "context.active_optimization_profile",
        "context.set_binding_shape(0, (1, 4))",
        "context.set_binding_shape(0, (2, 4))",
        "context.set_binding_shape(2, (1, 4))",
    )
    for call in (
        "context.execute_v2(b)",
        "context.execute_v2(bindings=b)",
        "context.execute_async_v2(b, stream.handle)",
        "context.execute_async_v2(bindings=b, stream_handle=stream.handle)",
        "context.execute_async_v2(b, 0)",
        "context.execute_async(bindings=b, stream_handle=stream.handle)",
        "context.execute_async(1, b, stream.handle, None)",
        "context.execute(1, b)",
        "context.execute(batch_size=1, bindings=b)",
        "context.execute(4, b)",
    ):
        ask(answers, locals(), f"run(lambda b: {call}, *io)")


def profiles(answers):
    def configure(builder, config):
        for low, best, high in ((1, 2, 4), (5, 6, 8)):
            profile = builder.create_optimization_profile()
            profile.set_shape("x", (low, 2), (best, 2), (high, 2))
            config.add_optimization_profile(profile)

    engine = from_onnx(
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
        locals(),
        "engine.num_bindings",
        "len(engine)",
        "list(engine)",
        "engine.num_io_tensors",
        "engine.get_binding_index('x [profile 1]')",
        "engine.get_binding_index('y')",
        "engine.binding_is_input(2)",
        "engine.get_binding_shape(0)",
        "engine.get_binding_shape(3)",
        "trt.volume(engine.get_binding_shape(0))",
        "engine.max_batch_size",
        "engine.get_profile_shape(0, 0)",
        "engine.get_profile_shape(1, 2)",
        "engine.get_profile_shape(1, 0)",
        "engine.get_profile_shape(0, 'x')",
        "engine.get_profile_shape(1, 'x')",
        "engine.get_profile_shape(profile_index=0, binding=0)",
        "context.active_optimization_profile",
        "context.all_binding_shapes_specified",
        "context.get_binding_shape(0)",
        "run(context.execute_v2, ramp(3, 2), blank(3, 2), None, None)",
        "context.set_binding_shape(0, (9, 2))",
        "context.set_binding_shape(2, (6, 2))",
        "context.set_binding_shape(binding=0, shape=trt.Dims([3, 2]))",
        "context.all_binding_shapes_specified",
        "context.get_binding_shape(1)",
        "run(context.execute_v2, ramp(3, 2), blank(3, 2), None, None)",
        "context.set_optimization_profile_async(1, stream.handle)",
        "context.active_optimization_profile",
        "context.all_binding_shapes_specified",
        "context.set_binding_shape(0, (3, 2))",
        "context.set_binding_shape(2, (5, 2))",
        "context.get_binding_shape(3)",
        "run(context.execute_v2, None, None, ramp(5, 2), blank(5, 2))",
        "setattr(context, 'active_optimization_profile', 0)",
        "context.active_optimization_profile",
    )


def shape_tensor(answers):
    def configure(builder, config):
        profile = builder.create_optimization_profile()
        profile.set_shape_input("to", (1, 2), (2, 3), (4, 5))
        config.add_optimization_profile(profile)

    engine = from_onnx(
        onnx_bytes(
            [helper.make_node("Expand", ["x", "to"], ["y"])],
            [("to", T.INT64, [2]), ("x", T.FLOAT, [1, 1])],
            [("y", T.FLOAT, ["h", "w"])],
        ),
        configure,
    )
    context = engine.create_execution_context()
    arrays = {"x": ramp(1, 1), "to": None, "y": blank(2, 3)}
    ask(
        answers,
        locals(),
        "list(engine)",
        "engine.is_shape_binding(engine['to'])",
        "engine.is_execution_binding(engine['to'])",
        "engine.get_location('to')",
        "engine.get_binding_dtype('to')",
        "context.all_shape_inputs_specified",
        "context.set_shape_input(engine['to'], [2, 3])",
        "context.all_shape_inputs_specified",
        "context.get_shape(engine['to'])",
        "context.get_binding_shape(engine['y'])",
        "run(context.execute_v2, *[arrays[name] for name in engine])",
    )


def int64(answers):
    engine = from_onnx(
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
        locals(),
        "engine.get_binding_dtype(0)",
        "engine.get_binding_dtype(1)",
        "run(context.execute_v2, np.array([2, 0, 1], np.int32), blank(3, dtype=np.int32))",
    )


def implicit_batch(answers):
    builder = trt.Builder(LOGGER)
    builder.max_batch_size = 4
    network = builder.create_network()
    x = network.add_input("x", trt.float32, (1, 2, 2))
    conv = network.add_convolution(x, 2, (1, 1), np.array([1, -1], np.float32), trt.Weights())
    conv.stride = (1, 1)
    pool = network.add_pooling(conv.get_output(0), trt.PoolingType.MAX, (2, 2))
    both = network.add_concatenation([pool.get_output(0), pool.get_output(0)])
    dense = network.add_fully_connected(both.get_output(0), 2, ramp(2, 4) ** 2 / 16, ramp(2))
    soft = network.add_softmax(dense.get_output(0))
    soft.get_output(0).name = "y"
    network.mark_output(soft.get_output(0))
    ask(
        answers,
        locals(),
        "network.has_implicit_batch_dimension",
        "x.shape",
        "conv.get_output(0).shape",
        "both.axis",
        "both.get_output(0).shape",
        "dense.get_output(0).shape",
        "soft.axes",
    )
    plan = builder.build_engine(network, builder.create_builder_config()).serialize()
    engine = RUNTIME.deserialize_cuda_engine(plan)
    context = engine.create_execution_context()
    ask(
        answers,
        locals(),
        "engine.max_batch_size",
        "engine.has_implicit_batch_dimension",
        "engine.get_binding_shape(0)",
        "engine.get_binding_shape(1)",
    )
    for batch in (1, 3, 5):
        ask(
            answers,
            locals(),
            f"run(lambda b: context.execute({batch}, b), ramp(5, 1, 2, 2) / 8, blank(5, 2))",
        )


if __name__ == "__main__":
    record((static, profiles, shape_tensor, int64, implicit_batch))
