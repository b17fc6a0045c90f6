"""A script as they were written for TensorRT 4: `trt.infer`, and a batch that shapes leave out.

trtcompat run examples/tensorrt4.py
"""

import os
import tempfile

import colour_model
import numpy as np
import pycuda.autoinit  # noqa: F401
import pycuda.driver as cuda
import tensorrt as trt
from tensorrt.parsers import onnxparser

logger = trt.infer.ConsoleLogger(trt.infer.LogSeverity.ERROR)

parser = onnxparser.create_onnxparser(onnxparser.create_onnxconfig())
with tempfile.TemporaryDirectory() as folder:
    path = os.path.join(folder, "colours.onnx")
    with open(path, "wb") as file:
        file.write(colour_model.onnx_bytes(batch=1))
    parser.parse(path, trt.infer.DataType.FLOAT)
parser.convert_to_trtnetwork()

builder = trt.infer.create_infer_builder(logger)
builder.set_max_batch_size(4)
builder.set_max_workspace_size(1 << 20)
engine = builder.build_cuda_engine(parser.get_trtnetwork())

images = colour_model.images("blue", "red")
dims = engine.get_binding_dimensions(1).to_DimsCHW()
scores = np.empty(len(images) * dims.C() * dims.H() * dims.W(), np.float32)
buffers = [cuda.to_device(images), cuda.mem_alloc(scores.nbytes)]
context = engine.create_execution_context()
context.execute(len(images), [int(buffer) for buffer in buffers])
cuda.memcpy_dtoh(scores, buffers[1])
context.destroy()
engine.destroy()
colour_model.print_predictions(scores)
