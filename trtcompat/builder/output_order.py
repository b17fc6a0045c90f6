"""The order in which TensorRT 8 listed an engine's outputs."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from trtcompat.builder.editor import NetworkEditor, original_name

if TYPE_CHECKING:
    import onnx


def outputs_in_old_order(editor: NetworkEditor) -> list[Any]:
    """In the order in which their layers were added. Later versions keep the order of marking."""
    created = [tensor for layer in editor.layers() for tensor in layer.outputs]
    # A layer that replaces another is added last, and takes the name and the place of its output.
    names = dict.fromkeys(original_name(editor.unpatched(t).name) for t in created if t is not None)
    positions = {name: position for position, name in enumerate(names)}
    return sorted(
        editor.outputs(), key=lambda tensor: positions.get(editor.unpatched(tensor).name, -1)
    )


def onnx_outputs_in_old_order(model: onnx.ModelProto) -> list[str]:
    """The same for an ONNX model, with no TensorRT."""
    # The parser adds a layer for a constant, or for an input that is an output too, at the end.
    created = [name for node in _as_parsed(model.graph) for name in node.output]
    positions = {name: position for position, name in enumerate(created)}
    outputs = [output.name for output in model.graph.output]
    return sorted(outputs, key=lambda name: positions.get(name, len(positions)))


def _as_parsed(graph: onnx.GraphProto) -> list[onnx.NodeProto]:
    """The nodes in the file's order, except that each comes after those that it reads."""
    nodes = [node for node in graph.node if node.op_type != "Constant"]
    producers = {name: index for index, node in enumerate(nodes) for name in node.output if name}
    entered: set[int] = set()
    order: dict[int, None] = {}
    pending = list(reversed(range(len(nodes))))
    while pending:
        index = pending[-1]
        if index in entered:
            order.setdefault(pending.pop())
        else:
            entered.add(index)
            sources = (producers.get(name, index) for name in reversed(nodes[index].input))
            pending += [source for source in sources if source not in entered]
    return [nodes[index] for index in order]
