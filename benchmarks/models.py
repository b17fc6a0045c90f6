"""The models that the benchmarks and the GPU tests run, written straight to ONNX.

python -m benchmarks.models resnet18.onnx      # the pretrained timm/resnet18.a1_in1k
"""

import sys
from pathlib import Path

import numpy as np
from onnx import TensorProto, helper, numpy_helper


class Graph:
    """Collects nodes and weights. Weights come from `pretrained` by name, or else are random."""

    def __init__(self, pretrained=None):
        self.pretrained = pretrained
        self.random = np.random.default_rng(0)
        self.nodes = []
        self.initializers = []

    def add(self, op, *inputs, **attributes):
        name = f"{op}_{len(self.nodes)}"
        self.nodes.append(helper.make_node(op, inputs, [name], name=name, **attributes))
        return name

    def constant(self, value, dtype=np.float32):
        name = f"constant_{len(self.initializers)}"
        self.initializers.append(numpy_helper.from_array(np.asarray(value, dtype), name))
        return name

    def weight(self, name, shape, mean=0.0, deviation=0.02):
        if self.pretrained is not None:
            return self.pretrained[name]
        return self.random.normal(mean, deviation, shape)

    def finish(self, inputs, output_shape, opset=13):
        """The model's bytes. The last node's output becomes "y"."""
        self.nodes[-1].output[0] = "y"
        graph = helper.make_graph(
            self.nodes,
            "model",
            [helper.make_tensor_value_info(*spec) for spec in inputs],
            [helper.make_tensor_value_info("y", TensorProto.FLOAT, output_shape)],
            self.initializers,
        )
        opsets = [helper.make_opsetid("", opset)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=8).SerializeToString()


def tiny():
    """One deconvolution, from "x" (1, 3, 8, 8): a call's cost is nearly all overhead."""
    graph = Graph()
    kernel = graph.constant(graph.weight("kernel", (3, 8, 2, 2), deviation=0.5))
    graph.add("ConvTranspose", "x", kernel, kernel_shape=[2, 2], strides=[2, 2])
    return graph.finish([("x", TensorProto.FLOAT, [1, 3, 8, 8])], [1, 8, 16, 16])


def resnet18(batch="n", pretrained=None):
    """From "x" (batch, 3, 224, 224) to 1000 logits. `pretrained` is a PyTorch state dict."""
    graph = Graph(pretrained)
    x = graph.add("Relu", _conv_norm(graph, "x", "conv1", "bn1", (64, 3, 7, 7), stride=2))
    x = graph.add("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    channels = 64
    for stage, width in enumerate((64, 128, 256, 512), start=1):
        x = _residual_block(graph, x, f"layer{stage}.0", channels, width)
        x = _residual_block(graph, x, f"layer{stage}.1", width, width)
        channels = width
    x = graph.add("Flatten", graph.add("GlobalAveragePool", x))
    weight, bias = graph.weight("fc.weight", (1000, 512)), graph.weight("fc.bias", 1000)
    graph.add("Gemm", x, graph.constant(weight), graph.constant(bias), transB=1)
    return graph.finish([("x", TensorProto.FLOAT, [batch, 3, 224, 224])], [batch, 1000])


def _residual_block(graph, x, name, channels, width):
    stride = 1 if channels == width else 2
    y = _conv_norm(graph, x, f"{name}.conv1", f"{name}.bn1", (width, channels, 3, 3), stride)
    y = graph.add("Relu", y)
    y = _conv_norm(graph, y, f"{name}.conv2", f"{name}.bn2", (width, width, 3, 3), stride=1)
    if stride != 1:
        names = f"{name}.downsample.0", f"{name}.downsample.1"
        x = _conv_norm(graph, x, *names, (width, channels, 1, 1), stride)
    return graph.add("Relu", graph.add("Add", x, y))


def _conv_norm(graph, x, conv, norm, shape, stride):
    """A convolution with its batch norm folded in, as PyTorch's exporter writes it."""
    width, size = shape[0], shape[-1]
    kernel = graph.weight(f"{conv}.weight", shape, deviation=np.prod(shape[1:]) ** -0.5)
    variance = graph.weight(f"{norm}.running_var", width, mean=1)
    scale = graph.weight(f"{norm}.weight", width, mean=1) / np.sqrt(variance + 1e-5)
    bias = graph.weight(f"{norm}.bias", width) - graph.weight(f"{norm}.running_mean", width) * scale
    weights = graph.constant(kernel * scale[:, None, None, None]), graph.constant(bias)
    return graph.add(
        "Conv", x, *weights, kernel_shape=[size] * 2, strides=[stride] * 2, pads=[size // 2] * 4
    )


def transformer(layers=6, width=384, vocabulary=4096, opset=17, embedding_scale=1.0):
    """A BERT-style encoder, from int64 "ids" and "mask" (n, tokens) to (n, tokens, width).

    Below opset 17 its layer norms are spelled out, with squares that can overflow in FP16.
    """
    graph = Graph()
    table = graph.weight("embedding", (vocabulary, width), deviation=embedding_scale)
    x = _layer_norm(graph, graph.add("Gather", graph.constant(table), "ids"), width, opset)
    masked = graph.add("Sub", graph.constant(1), graph.add("Cast", "mask", to=TensorProto.FLOAT))
    penalty = graph.add("Mul", masked, graph.constant(np.finfo(np.float32).min))
    penalty = graph.add("Unsqueeze", penalty, graph.constant([1, 2], np.int64))
    for _ in range(layers):
        attended = _attention(graph, x, penalty, width)
        x = _layer_norm(graph, graph.add("Add", x, attended), width, opset)
        hidden = _gelu(graph, _dense(graph, x, width, 4 * width))
        projected = _dense(graph, hidden, 4 * width, width)
        x = _layer_norm(graph, graph.add("Add", x, projected), width, opset)
    inputs = [(name, TensorProto.INT64, ["n", "tokens"]) for name in ("ids", "mask")]
    return graph.finish(inputs, ["n", "tokens", width], opset)


def _dense(graph, x, inputs, outputs):
    matrix = graph.weight("matrix", (inputs, outputs), deviation=inputs**-0.5)
    product = graph.add("MatMul", x, graph.constant(matrix))
    return graph.add("Add", product, graph.constant(graph.weight("bias", outputs)))


def _attention(graph, x, penalty, width, head_width=32):
    def heads(permutation):
        shape = graph.constant([0, 0, width // head_width, head_width], np.int64)
        split = graph.add("Reshape", _dense(graph, x, width, width), shape)
        return graph.add("Transpose", split, perm=permutation)

    scores = graph.add("MatMul", heads([0, 2, 1, 3]), heads([0, 2, 3, 1]))
    scores = graph.add("Mul", scores, graph.constant(head_width**-0.5))
    weights = graph.add("Softmax", graph.add("Add", scores, penalty), axis=-1)
    mixed = graph.add("MatMul", weights, heads([0, 2, 1, 3]))
    mixed = graph.add("Transpose", mixed, perm=[0, 2, 1, 3])
    joined = graph.add("Reshape", mixed, graph.constant([0, 0, width], np.int64))
    return _dense(graph, joined, width, width)


def _gelu(graph, x):
    erf = graph.add("Erf", graph.add("Div", x, graph.constant(np.sqrt(2))))
    gated = graph.add("Mul", x, graph.add("Add", erf, graph.constant(1)))
    return graph.add("Mul", gated, graph.constant(0.5))


def _layer_norm(graph, x, width, opset):
    scale = graph.constant(graph.weight("scale", width, mean=1))
    bias = graph.constant(graph.weight("bias", width))
    if opset >= 17:
        return graph.add("LayerNormalization", x, scale, bias, axis=-1)
    centred = graph.add("Sub", x, graph.add("ReduceMean", x, axes=[-1]))
    variance = graph.add("ReduceMean", graph.add("Pow", centred, graph.constant(2)), axes=[-1])
    deviation = graph.add("Sqrt", graph.add("Add", variance, graph.constant(1e-5)))
    return graph.add("Add", graph.add("Mul", graph.add("Div", centred, deviation), scale), bias)


def pretrained_resnet18():
    """Downloads the weights; needs huggingface_hub and safetensors."""
    from huggingface_hub import hf_hub_download
    from safetensors.numpy import load_file

    weights = load_file(hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors"))
    return resnet18(pretrained=weights)


if __name__ == "__main__":
    Path(sys.argv[1]).write_bytes(pretrained_resnet18())
