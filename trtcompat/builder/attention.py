"""Making TensorRT's fused attention layer build for any types, shapes and inputs."""

from __future__ import annotations

from typing import Any

import numpy as np

from trtcompat.builder.editor import Layer, NetworkEditor

# TensorRT looks through these for the operands of an attention.
_TRANSPARENT = ("ACTIVATION", "CAST", "ELEMENTWISE", "IDENTITY", "SHUFFLE", "UNARY")


def prepare_attention(editor: NetworkEditor) -> None:
    layers = editor.layers() if editor.library.has("IAttention") else []
    producers = {tensor: layer for layer in layers for tensor in layer.outputs}
    for layer in layers:
        if layer.kind == "ATTENTION_INPUT":
            # The fused kernel is still preferred. There is none for FP32, or for some head sizes.
            editor.assign(
                editor.unpatched(editor.properties(layer).attention), "decomposable", True
            )
            query, key = layer.inputs[:2]
            if _source(query, producers) is _source(key, producers):
                # The builder crashes on a query that is its own key, and sees through factors.
                editor.set_input(layer, 0, _disguised(editor, query, "MAX", -np.inf))
                editor.set_input(layer, 1, _disguised(editor, key, "MIN", np.inf))


def _source(tensor: Any, producers: dict[Any, Layer]) -> Any:
    while tensor in producers and producers[tensor].kind in _TRANSPARENT:
        tensor = producers[tensor].inputs[0]
    return tensor


def _disguised(editor: NetworkEditor, tensor: Any, operation: str, neutral: float) -> Any:
    view = editor.unpatched(tensor)
    constant = editor.constant(np.full((1,) * len(view.shape), neutral, np.float32))
    member = getattr(editor.library.trt.ElementWiseOperation, operation)
    layer = editor.network.add_elementwise(tensor, editor.cast(constant, view.dtype), member)
    return editor.unpatched(layer).get_output(0)
