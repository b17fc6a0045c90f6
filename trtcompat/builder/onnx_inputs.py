"""Changing the types of a model's inputs before TensorRT parses it.

After parsing, TensorRT 11 has no way to retype an input that has a dynamic dimension.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Mapping

import numpy as np

from trtcompat.builder.model import OnnxModel
from trtcompat.builder.onnx_graph import FreshNames, defined_names, fed_inputs, subgraphs
from trtcompat.errors import BuildError, InputError, SetupError

if TYPE_CHECKING:
    import onnx

_PURPOSE = "Changing the type of an input"


def with_int32_inputs(model: OnnxModel) -> OnnxModel:
    """The model with its int64 inputs narrowed, as TensorRT 8's parser narrowed them.

    A model that cannot be decoded comes back as it is: TensorRT reports bad bytes in its own
    words, and without the onnx package the pass over the live network takes over.
    """
    try:
        proto = model.decode(_PURPOSE)
    except (SetupError, BuildError):
        return model
    from onnx import TensorProto

    wide = [v for v in fed_inputs(proto.graph) if v.type.tensor_type.elem_type == TensorProto.INT64]
    return _retyped(model, proto, {value.name: np.int32 for value in wide})


def with_input_types(model: OnnxModel, dtypes: Mapping[str, Any]) -> OnnxModel:
    """The model with these inputs in these NumPy types. Names, order and results are kept."""
    return _retyped(model, model.decode(_PURPOSE), dtypes)


def _retyped(model: OnnxModel, proto: onnx.ModelProto, dtypes: Mapping[str, Any]) -> OnnxModel:
    from onnx import helper

    graph = proto.graph
    inputs = {value.name: value.type.tensor_type for value in fed_inputs(graph)}
    names = FreshNames(graph)
    changed = False
    for name, dtype in dtypes.items():
        if name not in inputs:
            raise InputError(f"{name!r} is no input of {model}, which has {list(inputs)}.")
        declared, wanted = inputs[name].elem_type, helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
        if declared != wanted:
            restored = names.like(f"{name}_as_declared")
            _rename_uses(graph, name, restored)
            graph.node.insert(0, helper.make_node("Cast", [name], [restored], to=declared))
            for value in (*graph.input, *graph.value_info, *graph.output):
                if value.name == name:
                    value.type.tensor_type.elem_type = wanted
            changed = True
    return model.edited(proto) if changed else model


def _rename_uses(graph: onnx.GraphProto, old: str, new: str) -> None:
    for node in graph.node:
        node.input[:] = [new if name == old else name for name in node.input]
    for body in subgraphs(graph):
        if old not in defined_names(body):
            _rename_uses(body, old, new)
            for value in body.output:
                if value.name == old:
                    value.name = new
