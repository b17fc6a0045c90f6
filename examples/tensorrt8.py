"""A script as they were written for TensorRT 8: binding indices, pycuda, the FP16 flag.

trtcompat run examples/tensorrt8.py
"""

import colour_model
import numpy as np
import pycuda.autoinit  # noqa: F401
import pycuda.driver as cuda
import tensorrt as trt

logger = trt.Logger(trt.Logger.ERROR)


def build_engine():
    builder = trt.Builder(logger)
    network = builder.create_network(1 << int(trt.NetworkDefinitionCreationFlag.EXPLICIT_BATCH))
    parser = trt.OnnxParser(network, logger)
    if not parser.parse(colour_model.onnx_bytes()):
        raise SystemExit(parser.get_error(0))
    profile = builder.create_optimization_profile()
    profile.set_shape("image", (1, 3, 4, 4), (2, 3, 4, 4), (8, 3, 4, 4))
    config = builder.create_builder_config()
    config.add_optimization_profile(profile)
    config.max_workspace_size = 1 << 28
    if builder.platform_has_fast_fp16:
        config.set_flag(trt.BuilderFlag.FP16)
    return builder.build_engine(network, config)


def infer(engine, images):
    context = engine.create_execution_context()
    context.set_binding_shape(engine.get_binding_index("image"), images.shape)
    hosts = [
        cuda.pagelocked_empty(
            tuple(context.get_binding_shape(index)), trt.nptype(engine.get_binding_dtype(index))
        )
        for index in range(engine.num_bindings)
    ]
    devices = [cuda.mem_alloc(host.nbytes) for host in hosts]
    stream = cuda.Stream()
    np.copyto(hosts[0], images)
    cuda.memcpy_htod_async(devices[0], hosts[0], stream)
    context.execute_async_v2([int(device) for device in devices], stream.handle)
    cuda.memcpy_dtoh_async(hosts[1], devices[1], stream)
    stream.synchronize()
    return hosts[1]


colour_model.print_predictions(infer(build_engine(), colour_model.images("blue", "red")))
