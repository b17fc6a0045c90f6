"""Scores rows of features with an ONNX model. Written for TensorRT 8 and pycuda."""

import numpy as np
import pycuda.autoinit  # noqa: F401
import pycuda.driver as cuda
import tensorrt as trt

LOGGER = trt.Logger(trt.Logger.WARNING)


def build_engine(model, features, max_rows):
    builder = trt.Builder(LOGGER)
    network = builder.create_network(1 << int(trt.NetworkDefinitionCreationFlag.EXPLICIT_BATCH))
    parser = trt.OnnxParser(network, LOGGER)
    if not parser.parse(model):
        raise ValueError(parser.get_error(0).desc())
    config = builder.create_builder_config()
    config.max_workspace_size = 1 << 28
    profile = builder.create_optimization_profile()
    profile.set_shape("x", (1, features), (max_rows, features), (max_rows, features))
    config.add_optimization_profile(profile)
    return builder.build_engine(network, config)


class Scorer:
    def __init__(self, model, features, max_rows):
        self.engine = build_engine(model, features, max_rows)
        self.context = self.engine.create_execution_context()
        self.stream = cuda.Stream()

    def __call__(self, rows):
        rows = np.ascontiguousarray(rows, trt.nptype(self.engine.get_binding_dtype(0)))
        if not self.context.set_binding_shape(0, rows.shape):
            raise ValueError(f"The engine does not take the shape {rows.shape}")
        scores = cuda.pagelocked_empty(tuple(self.context.get_binding_shape(1)), np.float32)
        source, target = cuda.mem_alloc(rows.nbytes), cuda.mem_alloc(scores.nbytes)
        cuda.memcpy_htod_async(source, rows, self.stream)
        self.context.execute_async_v2([int(source), int(target)], self.stream.handle)
        cuda.memcpy_dtoh_async(scores, target, self.stream)
        self.stream.synchronize()
        return scores
