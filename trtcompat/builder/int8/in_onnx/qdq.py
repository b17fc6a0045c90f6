"""Putting QuantizeLinear and DequantizeLinear pairs where TensorRT turns them into INT8 kernels.

That is symmetric, per tensor for data and per output channel for weights, and never on a bias.
"""

from __future__ import annotations

import contextlib
import logging
import math
from typing import TYPE_CHECKING, Container, Mapping

import numpy as np

from trtcompat.builder.int8.in_onnx.calibration import INT8_MAX
from trtcompat.builder.model import OnnxModel
from trtcompat.builder.onnx_graph import FreshNames
from trtcompat.dtypes import Array
from trtcompat.errors import BuildError

if TYPE_CHECKING:
    import onnx

_PER_CHANNEL_OPSET = 13
_WEIGHTED = {"Conv", "ConvTranspose", "Gemm", "MatMul"}
_KEEPING_VALUES = {"Flatten", "Identity", "Reshape", "Squeeze", "Transpose", "Unsqueeze"}

_log = logging.getLogger("trtcompat")


def quantize(model: OnnxModel, scales: Mapping[str, float], skip: Container[str] = ()) -> OnnxModel:
    """The model in INT8, with the same inputs and outputs. One that is already comes back as is.

    The nodes in `skip`, named as TensorRT names their layers, stay in floating point.
    """
    proto = model.decode("INT8 quantization")
    if any(node.op_type == "DequantizeLinear" for node in proto.graph.node):
        return model
    proto = _with_per_channel_opset(proto)
    quantizer = _Quantizer(proto.graph, scales, model.folder)
    quantizer.run(skip)
    if not quantizer.quantized and not quantizer.unscaled:
        raise BuildError(
            f"INT8 does not apply to {model}: outside loops and branches it has no convolution or "
            "matrix product with constant FP32 weights that may be quantized. "
            "Build it in FP16 or FP32."
        )
    if not quantizer.quantized:
        raise BuildError(
            f"The calibration has no usable scale for any layer of {model}, such as for "
            f"{quantizer.unscaled[0]!r}. Either the cache is another model's, so delete it and "
            "calibrate again, or the batches were all zeros."
        )
    if quantizer.unscaled:
        _log.warning(
            "The calibration has no usable scale for %s, so the layers that read them are not "
            "INT8. If the cache is older than the model, delete it and calibrate again.",
            quantizer.unscaled,
        )
    return model.edited(proto)


def _with_per_channel_opset(proto: onnx.ModelProto) -> onnx.ModelProto:
    from onnx import version_converter

    opsets = [entry.version for entry in proto.opset_import if entry.domain in ("", "ai.onnx")]
    if max(opsets, default=0) < _PER_CHANNEL_OPSET:
        # It fails on plugins, with several unrelated errors. TensorRT's parser takes per-channel
        # scales in any opset, so only other tools will object.
        with contextlib.suppress(Exception):
            proto = version_converter.convert_version(proto, _PER_CHANNEL_OPSET)
    proto.ir_version = max(proto.ir_version, 7)  # before 4, each initializer had to be an input
    return proto


class _Quantizer:
    def __init__(self, graph: onnx.GraphProto, scales: Mapping[str, float], folder: str) -> None:
        self._graph = graph
        self._scales = scales
        self._folder = folder
        self._names = FreshNames(graph)
        self._producers = {name: node for node in graph.node for name in node.output}
        self._initializers = {tensor.name: tensor for tensor in graph.initializer}
        self._nodes: list[onnx.NodeProto] = []
        self.quantized: dict[str, str] = {}
        """The operator of each quantized node, by the name of its output."""
        self.unscaled: list[str] = []

    def run(self, skip: Container[str]) -> None:
        for node in self._graph.node:
            if node.op_type in _WEIGHTED and _layer_name(node) not in skip:
                self._quantize_weighted(node)
            elif node.op_type == "Add" and _layer_name(node) not in skip:
                self._quantize_shortcut(node)
            self._nodes.append(node)
        self._graph.ClearField("node")
        self._graph.node.extend(self._nodes)

    def _quantize_weighted(self, node: onnx.NodeProto) -> None:
        weights = self._constant(node.input[1])
        if weights is None or weights.dtype != np.float32 or weights.ndim < 2:
            return
        if self._constant(node.input[0]) is not None:
            return
        scale = self._scale(node.input[0])
        if scale is None:
            self.unscaled.append(node.input[0])
            return
        axis = _output_channel_axis(node, weights)
        largest = np.abs(weights).max(axis=tuple(set(range(weights.ndim)) - {axis}))
        # TensorRT takes only positive scales, and a pruned channel is all zeros.
        weight_scales = np.maximum(largest / INT8_MAX, np.finfo(np.float32).tiny)
        node.input[0] = self._add_pair(node.input[0], np.asarray(scale))
        node.input[1] = self._add_pair(node.input[1], weight_scales, axis=axis)
        self.quantized[node.output[0]] = node.op_type

    def _quantize_shortcut(self, node: onnx.NodeProto) -> None:
        """With its shortcut in INT8, a residual sum fuses into the convolution before it."""
        for branch, shortcut in ((0, 1), (1, 0)):
            scale = self._scale(node.input[shortcut])
            if scale is None or self._constant(node.input[shortcut]) is not None:
                continue
            if self._is_convolved(node.input[branch]):
                node.input[shortcut] = self._add_pair(node.input[shortcut], np.asarray(scale))
                return

    def _is_convolved(self, name: str) -> bool:
        producer = self._producers.get(name)
        if producer is not None and producer.op_type == "BatchNormalization":
            name = producer.input[0]
        return self.quantized.get(name) == "Conv"

    def _scale(self, name: str) -> float | None:
        """TensorRT's caches leave out the tensors that it fused away, such as a Flatten's."""
        while name not in self._scales:
            producer = self._producers.get(name)
            if producer is None or producer.op_type not in _KEEPING_VALUES:
                return None
            name = producer.input[0]
        return self._scales[name] if 0 < self._scales[name] < math.inf else None

    def _constant(self, name: str) -> Array | None:
        from onnx import numpy_helper

        if name in self._initializers:
            return numpy_helper.to_array(self._initializers[name], self._folder)
        producer = self._producers.get(name)
        if producer is not None and producer.op_type == "Identity":
            return self._constant(producer.input[0])
        if producer is not None and producer.op_type == "Constant":
            value = producer.attribute[0]
            return numpy_helper.to_array(value.t, self._folder) if value.HasField("t") else None
        return None

    def _add_pair(self, name: str, scale: Array, axis: int | None = None) -> str:
        """Quantize and dequantize a tensor for one reader, and return the result's name."""
        from onnx import helper

        parameters = [
            self._add_initializer(f"{name}_scale", scale.astype(np.float32)),
            self._add_initializer(f"{name}_zero_point", np.zeros(scale.shape, np.int8)),
        ]
        result = name
        for operator in ("QuantizeLinear", "DequantizeLinear"):
            source, result = result, self._names.like(f"{name}_{operator}")
            self._nodes.append(
                helper.make_node(operator, [source, *parameters], [result], result, axis=axis)
            )
        return result

    def _add_initializer(self, name: str, array: Array) -> str:
        from onnx import numpy_helper

        name = self._names.like(name)
        self._graph.initializer.append(numpy_helper.from_array(array, name))
        return name


def _layer_name(node: onnx.NodeProto) -> str:
    return str(node.name or f"node_of_{node.output[0]}")


def _output_channel_axis(node: onnx.NodeProto, weights: Array) -> int:
    if node.op_type == "Gemm":
        return 0 if any(a.name == "transB" and a.i for a in node.attribute) else 1
    return {"Conv": 0, "ConvTranspose": 1, "MatMul": weights.ndim - 1}[node.op_type]
