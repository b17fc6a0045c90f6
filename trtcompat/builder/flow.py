"""How data flows through the layers of a live network."""

from __future__ import annotations

from typing import Any, Sequence

from trtcompat.builder.editor import Layer, NetworkEditor

_ENTERING = {"CONDITIONAL_INPUT", "ITERATOR", "RECURRENCE"}
_LEAVING = {"CONDITIONAL_OUTPUT", "LOOP_OUTPUT"}


def in_flow_order(layers: Sequence[Layer]) -> list[Layer]:
    """Producers before their readers. A loop's back edge is cut at its recurrence."""
    producers = {tensor: layer for layer in layers for tensor in layer.outputs}
    ordered: dict[Layer, None] = {}
    seen = set()
    stack = list(reversed(layers))
    while stack:
        layer = stack[-1]
        if layer in seen:
            ordered[stack.pop()] = None
            continue
        seen.add(layer)
        inputs = layer.inputs[:1] if layer.kind == "RECURRENCE" else layer.inputs
        stack.extend(producers[t] for t in inputs if t in producers and producers[t] not in seen)
    return list(ordered)


def live_layers(editor: NetworkEditor, outputs: Sequence[Any] = ()) -> list[Layer]:
    """The layers that the network's outputs, or these, depend on, in flow order.

    The others are ignored by TensorRT. Each undone edit leaves some behind.
    """
    layers = editor.layers()
    producers = {tensor: layer for layer in layers for tensor in layer.outputs}
    ends = [*outputs, *map(editor.network.get_output, range(editor.network.num_outputs))]
    stack = [producers[tensor] for tensor in ends if tensor in producers]
    stack += [layer for layer in layers if not layer.outputs]  # such as a loop's trip limit
    live = set()
    while stack:
        layer = stack.pop()
        if layer not in live:
            live.add(layer)
            stack.extend(producers[tensor] for tensor in layer.inputs if tensor in producers)
    return in_flow_order([layer for layer in layers if layer in live])


def inner_tensors(layers: Sequence[Layer]) -> set[Any]:
    """The tensors inside loops and branches, of layers in flow order."""
    depths: dict[Any, int] = {}
    for layer in layers:
        inputs = layer.inputs[:1] if layer.kind == "RECURRENCE" else layer.inputs
        depth = max((depths.get(tensor, 0) for tensor in inputs), default=0)
        depth += (layer.kind in _ENTERING) - (layer.kind in _LEAVING)
        depths.update(dict.fromkeys(layer.outputs, max(depth, 0)))
    return {tensor for tensor, depth in depths.items() if depth}


def varying_tensors(inputs: Sequence[Any], layers: Sequence[Layer]) -> set[Any]:
    """The tensors that depend on the values of these inputs, of layers in flow order."""
    varying = set(inputs)
    for layer in layers:
        # A recurrence, and the output of an attention, have sources that do not show here.
        hidden = layer.kind in ("ATTENTION_OUTPUT", "RECURRENCE")
        if hidden or (layer.kind != "SHAPE" and varying.intersection(layer.inputs)):
            varying.update(layer.outputs)
    return varying
