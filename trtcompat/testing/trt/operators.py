"""What TensorRT makes of ONNX's operators and element types."""

from __future__ import annotations

import numpy as np
from onnx import TensorProto

ELEMENT_TYPES = {
    "FLOAT": TensorProto.FLOAT,
    "HALF": TensorProto.FLOAT16,
    "BF16": TensorProto.BFLOAT16,
    "FP8": TensorProto.FLOAT8E4M3FN,
    "INT8": TensorProto.INT8,
    "INT32": TensorProto.INT32,
    "INT64": TensorProto.INT64,
    "UINT8": TensorProto.UINT8,
    "BOOL": TensorProto.BOOL,
}
DATA_TYPES: dict[int, str] = {element_type: name for name, element_type in ELEMENT_TYPES.items()}

LARGEST = float(np.finfo(np.float32).max)


def _alike(operators: str) -> dict[str, str]:
    return {operator.upper(): operator for operator in operators.split()}


# TensorRT's operations, and ONNX's operator for each.
ELEMENTWISE = {
    **_alike("And Div Equal Greater Less Max Min Or Pow Sub Xor"),
    "PROD": "Mul",
    "SUM": "Add",
}
UNARY = {
    **_alike("Abs Ceil Erf Exp Floor IsInf IsNaN Log Neg Not Round Sign Sqrt"),
    **_alike("Acos Acosh Asin Asinh Atan Atanh Cos Cosh Sin Sinh Tan"),
    "RECIP": "Reciprocal",
}
REDUCE = {
    **{op: f"Reduce{name}" for op, name in _alike("Max Min Prod Sum").items()},
    "AVG": "ReduceMean",
}
ACTIVATIONS = {
    **_alike("Clip Elu Relu Selu Sigmoid Softplus Softsign Tanh"),
    "GELU_ERF": "Gelu",
    "HARD_SIGMOID": "HardSigmoid",
    "LEAKY_RELU": "LeakyRelu",
    "THRESHOLDED_RELU": "ThresholdedRelu",
}
# The alpha and beta that a new activation layer has, where they are not 0.
ACTIVATION_DEFAULTS = {
    "LEAKY_RELU": (0.01, 0.0),
    "ELU": (1.0, 0.0),
    "SELU": (1.6732632, 1.050701),
    "SOFTPLUS": (1.0, 1.0),
    "CLIP": (-LARGEST, LARGEST),
    "HARD_SIGMOID": (0.2, 0.5),
    "SCALED_TANH": (1.0, 1.0),
    "THRESHOLDED_RELU": (1.0, 0.0),
}
_LAYER_OPERATORS = {
    "ACTIVATION": " ".join([*ACTIVATIONS.values(), "HardSwish"]),
    "CAST": "Cast",
    "CONCATENATION": "Concat",
    "CONDITIONAL_OUTPUT": "If",
    "CONSTANT": "Constant",
    "CONVOLUTION": "Conv",
    "DECONVOLUTION": "ConvTranspose",
    "DEQUANTIZE": "DequantizeLinear",
    "EINSUM": "Einsum",
    "ELEMENTWISE": " ".join([*ELEMENTWISE.values(), "Sum"]),
    "FILL": "ConstantOfShape Range",
    "GATHER": "Gather GatherElements GatherND",
    "GRID_SAMPLE": "GridSample",
    "IDENTITY": "Dropout Identity",
    "LOOP_OUTPUT": "GRU LSTM Loop RNN Scan",
    "MATRIX_MULTIPLY": "Gemm MatMul",
    "NMS": "NonMaxSuppression",
    "NON_ZERO": "NonZero",
    "NORMALIZATION": "GroupNormalization InstanceNormalization LayerNormalization RMSNormalization",
    "POOLING": "AveragePool MaxPool",
    "QUANTIZE": "QuantizeLinear",
    "REDUCE": " ".join([*REDUCE.values(), "GlobalAveragePool GlobalMaxPool ReduceL2"]),
    "RESIZE": "Resize Upsample",
    "SCALE": "BatchNormalization",
    "SELECT": "Where",
    "SHAPE": "Shape Size",
    "SHUFFLE": "Flatten Reshape Squeeze Transpose Unsqueeze",
    "SLICE": "Expand Pad Slice Split Tile",
    "SOFTMAX": "LogSoftmax Softmax",
    "TOPK": "ArgMax ArgMin TopK",
}
# Any other operator is a UNARY layer.
LAYER_TYPES = {op: kind for kind, ops in _LAYER_OPERATORS.items() for op in ops.split()}

# The inputs whose values, and not only whose shapes, decide the shape of the result.
SHAPE_INPUTS = {
    **dict.fromkeys(("Expand", "OneHot", "Pad", "Reshape", "Tile", "TopK"), (1,)),
    "ConstantOfShape": (0,),
    "Range": (0, 1, 2),
    "Resize": (3,),
    "Slice": (1, 2, 3, 4),
}
DATA_DEPENDENT = frozenset({"NonMaxSuppression", "NonZero"})
