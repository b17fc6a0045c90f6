"""A script as they were written for TensorRT 7: settings on the builder, and no config.

trtcompat run examples/tensorrt7.py
"""

import colour_model
import numpy as np
import pycuda.autoinit  # noqa: F401
import pycuda.driver as cuda
import tensorrt as trt

logger = trt.Logger(trt.Logger.ERROR)
# On TensorRT 10 the first character is "1", and this would choose the branch for 6.
flags = (
    0 if trt.__version__[0] < "7" else 1 << int(trt.NetworkDefinitionCreationFlag.EXPLICIT_BATCH)
)

builder = trt.Builder(logger)
builder.max_workspace_size = 1 << 28
builder.fp16_mode = True
network = builder.create_network(flags)
parser = trt.OnnxParser(network, logger)
if not parser.parse(colour_model.onnx_bytes(batch=2)):
    raise SystemExit(parser.get_error(0))
engine = builder.build_cuda_engine(network)

scores = np.empty(trt.volume(engine.get_binding_shape("scores")) * engine.max_batch_size, "f4")
buffers = [cuda.to_device(colour_model.images("blue", "red")), cuda.mem_alloc(scores.nbytes)]
engine.create_execution_context().execute(bindings=[int(buffer) for buffer in buffers])
cuda.memcpy_dtoh(scores, buffers[1])
colour_model.print_predictions(scores)
