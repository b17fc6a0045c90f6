"""The two ways to put a plugin in a network, and running the result."""

import numpy as np
from onnx import helper

import trtcompat


def feed(case):
    return {f"in{index}": np.ascontiguousarray(array) for index, array in enumerate(case.inputs)}


def shapes(case):
    """Where the batch is dynamic, so is every input with an axis for it."""
    return {
        name: (-1, *array.shape[1:]) if case.dynamic and array.ndim > 2 else array.shape
        for name, array in feed(case).items()
    }


def profile(case):
    return {
        name: ((1, *shape[1:]), feed(case)[name].shape, (4, *shape[1:]))
        for name, shape in shapes(case).items()
        if -1 in shape
    }


def has_halves(case):
    return any(array.dtype == np.float16 for array in case.inputs)


def output_types(case):
    if case.outputs == 4:
        classes = "int32" if case.plugin.startswith("Efficient") else "float32"
        return ["int32", "float32", "float32", classes]
    return ["int32" if "ONNX" in case.plugin else "float32"] * case.outputs


def declared(name, dtype, shape=None):
    kind = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    return helper.make_tensor_value_info(name, kind, shape)


def as_onnx(case, opset=13, types=None, **attributes):
    inputs = [
        declared(name, array.dtype, ["batch" if n < 0 else n for n in shapes(case)[name]])
        for name, array in feed(case).items()
    ]
    names = [f"out{index}" for index in range(case.outputs)]
    fields = {name: np.asarray(value).tolist() for name, value in case.fields.items()}
    fields.update({"plugin_version": "1", "domain": "TRT", **attributes})
    node = helper.make_node(case.plugin, list(feed(case)), names, "plugin", **fields)
    graph = helper.make_graph(
        [node], "g", inputs, list(map(declared, names, types or output_types(case)))
    )
    opsets = [helper.make_opsetid("", opset), helper.make_opsetid("TRT", 1)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=8)


def run(engine, case):
    outputs = engine.run(feed(case))
    return [np.asarray(outputs[f"out{index}"]) for index in range(case.outputs)]


def through_onnx(case, **options):
    options.setdefault("precision", "fp16" if has_halves(case) else "fp32")
    model = as_onnx(case).SerializeToString()
    with trtcompat.build(model, profiles=profile(case) or None, **options) as engine:
        return run(engine, case)


def create_plugin(trt, case):
    kinds = {"f": trt.PluginFieldType.FLOAT32, "i": trt.PluginFieldType.INT32}
    arrays = {name: np.ravel(value) for name, value in case.fields.items()}
    arrays = {name: array.astype(f"{array.dtype.kind}4") for name, array in arrays.items()}
    fields = [trt.PluginField(name, a, kinds[a.dtype.kind]) for name, a in arrays.items()]
    creator = trt.get_plugin_registry().get_plugin_creator(case.plugin, "1")
    return creator.create_plugin("plugin", trt.PluginFieldCollection(fields))


def plan_by_hand(trt, case):
    """As a script for TensorRT 8 does it."""
    logger = trt.Logger(trt.Logger.ERROR)
    trt.init_libnvinfer_plugins(logger, "")
    builder = trt.Builder(logger)
    network = builder.create_network(1 << int(trt.NetworkDefinitionCreationFlag.EXPLICIT_BATCH))
    inputs = [
        network.add_input(name, getattr(trt, array.dtype.name), shapes(case)[name])
        for name, array in feed(case).items()
    ]
    layer = network.add_plugin_v2(inputs, create_plugin(trt, case))
    for index in range(layer.num_outputs):
        layer.get_output(index).name = f"out{index}"
        network.mark_output(layer.get_output(index))
    config = builder.create_builder_config()
    if has_halves(case):
        config.set_flag(trt.BuilderFlag.FP16)
    if case.dynamic:
        ranges = builder.create_optimization_profile()
        for name, limits in profile(case).items():
            ranges.set_shape(name, *limits)
        config.add_optimization_profile(ranges)
    return bytes(builder.build_serialized_network(network, config))


def by_hand(trt, case):
    with trtcompat.load(plan_by_hand(trt, case)) as engine:
        return run(engine, case)
