"""What the probes share: tiny ONNX models, device buffers, and the recording of answers."""

import json
import sys
import warnings

import numpy as np
import pycuda.autoinit  # noqa: F401
import pycuda.driver as cuda
import tensorrt as trt
from onnx import TensorProto, helper, numpy_helper

warnings.simplefilter("ignore")
T = TensorProto
LOGGER = trt.Logger(trt.Logger.INTERNAL_ERROR)
RUNTIME = trt.Runtime(LOGGER)


def plain(value):
    if isinstance(value, trt.Dims):
        return {"Dims": list(value)}
    if isinstance(value, np.ndarray):
        return np.round(value.astype(float), 3).tolist()
    if isinstance(value, (list, tuple)):
        return [plain(item) for item in value]
    if value is None or isinstance(value, (bool, int, float, str)):
        return value
    return str(value)


def ask(answers, scope, *expressions):
    """Evaluate each expression in order, recording its value or the type it raises."""
    for expression in expressions:
        try:
            answer = plain(eval(expression, {**globals(), **scope}))
        except Exception as error:
            answer = {"raises": type(error).__name__}
        answers.append([expression, answer])


def onnx_bytes(nodes, inputs, outputs, **constants):
    def infos(specs):
        return [helper.make_tensor_value_info(*spec) for spec in specs]

    weights = [numpy_helper.from_array(array, name) for name, array in constants.items()]
    graph = helper.make_graph(nodes, "probe", infos(inputs), infos(outputs), weights)
    opsets = [helper.make_opsetid("", 13)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=8).SerializeToString()


def run(call, *arrays):
    """Upload the arrays (None stands for a null binding), call, and return the last array."""
    buffers = [None if array is None else cuda.to_device(array) for array in arrays]
    ok = call([0 if buffer is None else int(buffer) for buffer in buffers])
    cuda.Context.synchronize()
    last = max(i for i, array in enumerate(arrays) if array is not None)
    return [ok, cuda.from_device_like(buffers[last], arrays[last])]


def ramp(*shape, dtype=np.float32):
    return (np.arange(int(np.prod(shape))) - 2).reshape(shape).astype(dtype)


def blank(*shape, dtype=np.float32):
    return np.full(shape, 99, dtype)


def record(scenarios):
    blocks = []
    for scenario in scenarios:
        if sys.argv[2:] and scenario.__name__ not in sys.argv[2:]:
            continue
        answers = []
        try:
            scenario(answers)
        except Exception as error:
            answers.append(["scenario stopped", repr(error)])
        rows = ",\n".join(f"  {json.dumps(row)}" for row in answers)
        blocks.append(f' "{scenario.__name__}": [\n{rows}\n ]')
    with open(sys.argv[1], "w") as out:
        out.write("{\n" + ",\n".join(blocks) + "\n}\n")
