"""INT8 on every TensorRT: calibrate on the CPU, then put Q/DQ nodes into the ONNX model."""

from trtcompat.builder.int8.cache import read_cache, write_cache
from trtcompat.builder.int8.in_onnx.calibration import METHODS, Batches, calibrate
from trtcompat.builder.int8.in_onnx.qdq import quantize
from trtcompat.builder.int8.in_onnx.scales import find_scales

__all__ = [
    "METHODS",
    "Batches",
    "calibrate",
    "find_scales",
    "quantize",
    "read_cache",
    "write_cache",
]
