"""Freeing the first axis of an ONNX model, which TensorRT took for the batch up to version 6."""

from __future__ import annotations

from typing import TYPE_CHECKING

from trtcompat.builder.model import OnnxModel
from trtcompat.builder.onnx_graph import FreshNames, fed_inputs
from trtcompat.errors import BuildError, SetupError
from trtcompat.shim import messages

if TYPE_CHECKING:
    import onnx

_BATCH = "implicit_batch"


def with_dynamic_batch(model: OnnxModel) -> OnnxModel:
    """The model for any batch size. The build checks that its outputs follow the batch."""
    try:
        proto = model.decode("Running an ONNX model with implicit batch sizes above 1")
    except SetupError as error:
        messages.say_once(str(error))
        return model
    except BuildError:  # TensorRT reports bad bytes in its own words
        return model
    graph = proto.graph
    shapes = [value.type.tensor_type.shape.dim for value in fed_inputs(graph)]
    first_axes = [shape[0] for shape in shapes if shape]
    if first_axes and first_axes[0].dim_value > 0:
        _free_reshapes(graph, first_axes[0].dim_value)
    for axis in first_axes:
        axis.dim_param = _BATCH
    del graph.value_info[:]
    for output in graph.output:
        for axis in output.type.tensor_type.shape.dim[:1]:
            axis.dim_param = _BATCH
    return model.edited(proto)


def _free_reshapes(graph: onnx.GraphProto, batch: int) -> None:
    """Exporters write the batch size of their example into each `view` and `reshape`."""
    from onnx import numpy_helper

    constants = {tensor.name: tensor for tensor in graph.initializer}
    batched = {value.name for value in fed_inputs(graph)}
    names = FreshNames(graph)
    for node in graph.node:
        if node.op_type == "Constant" and node.attribute[0].name == "value":
            constants[node.output[0]] = node.attribute[0].t
        if node.op_type != "Shape" and batched.intersection(node.input):
            batched.update(node.output)
        if node.op_type != "Reshape" or node.input[0] not in batched:
            continue
        if node.input[-1] in constants:
            shape = numpy_helper.to_array(constants[node.input[-1]]).copy()
            if shape.size and shape[0] == batch:
                shape[0] = 0 if -1 in shape else -1  # 0 copies the input's length
                node.input[-1] = names.like(f"{node.input[-1]}_for_any_batch")
                graph.initializer.append(numpy_helper.from_array(shape, node.input[-1]))
