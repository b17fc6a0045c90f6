"""What TensorRT makes of ONNX's operators and element types."""

from __future__ import annotations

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

ELEMENTWISE = {
    **dict.fromkeys(("Add", "Sum"), "SUM"),
    **{op: op.upper() for op in ("And", "Div", "Max", "Min", "Or", "Pow", "Sub", "Xor")},
    **{op: op.upper() for op in ("Equal", "Greater", "Less")},
    "Mul": "PROD",
}
_LAYER_OPERATORS = {
    "ACTIVATION": "Clip Elu Gelu HardSigmoid HardSwish LeakyRelu Relu Selu Sigmoid Softplus Tanh",
    "CAST": "Cast",
    "CONCATENATION": "Concat",
    "CONDITIONAL_OUTPUT": "If",
    "CONSTANT": "Constant",
    "CONVOLUTION": "Conv",
    "DECONVOLUTION": "ConvTranspose",
    "DEQUANTIZE": "DequantizeLinear",
    "EINSUM": "Einsum",
    "ELEMENTWISE": " ".join(ELEMENTWISE),
    "FILL": "ConstantOfShape Range",
    "GATHER": "Gather GatherElements GatherND",
    "IDENTITY": "Dropout Identity",
    "LOOP_OUTPUT": "GRU LSTM Loop RNN Scan",
    "MATRIX_MULTIPLY": "Gemm MatMul",
    "NMS": "NonMaxSuppression",
    "NON_ZERO": "NonZero",
    "NORMALIZATION": "GroupNormalization InstanceNormalization LayerNormalization",
    "POOLING": "AveragePool MaxPool",
    "QUANTIZE": "QuantizeLinear",
    "REDUCE": "GlobalAveragePool GlobalMaxPool ReduceL2 ReduceMax ReduceMean ReduceMin ReduceSum",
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
