"""A script as they were written for TensorRT 10: named tensors, and `from cuda import cudart`.

Unaided it fails on 11 (the FP16 flag), on 8 (`create_network()`) and with cuda-python 13.

    trtcompat run examples/tensorrt10.py
"""

import colour_model
import numpy as np
import tensorrt as trt
from cuda import cudart

logger = trt.Logger(trt.Logger.ERROR)


def check(result):
    status, *values = result
    if status != cudart.cudaError_t.cudaSuccess:
        raise RuntimeError(status)
    return values[0] if values else None


def copy(target, source, size):
    check(cudart.cudaMemcpy(target, source, size, cudart.cudaMemcpyKind.cudaMemcpyDefault))


builder = trt.Builder(logger)
network = builder.create_network()
parser = trt.OnnxParser(network, logger)
if not parser.parse(colour_model.onnx_bytes(batch=2)):
    raise SystemExit(parser.get_error(0))
config = builder.create_builder_config()
config.set_flag(trt.BuilderFlag.FP16)
runtime = trt.Runtime(logger)
engine = runtime.deserialize_cuda_engine(builder.build_serialized_network(network, config))

context = engine.create_execution_context()
images = colour_model.images("blue", "red")
scores = np.empty(context.get_tensor_shape("scores"), trt.nptype(engine.get_tensor_dtype("scores")))
for name, array in (("image", images), ("scores", scores)):
    context.set_tensor_address(name, check(cudart.cudaMalloc(array.nbytes)))
stream = check(cudart.cudaStreamCreate())
copy(context.get_tensor_address("image"), images.ctypes.data, images.nbytes)
context.execute_async_v3(int(stream))
check(cudart.cudaStreamSynchronize(stream))
copy(scores.ctypes.data, context.get_tensor_address("scores"), scores.nbytes)
colour_model.print_predictions(scores)
