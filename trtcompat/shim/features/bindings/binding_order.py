"""Noticing the one order of bindings that a build cannot restore.

TensorRT 8 listed inputs and outputs together, in the order in which they were created. Later
versions list every input first.
"""

from __future__ import annotations

import shlex

from trtcompat.shim import messages
from trtcompat.shim.features.bindings import order
from trtcompat.shim.records import Graph


def as_created(graph: Graph, inputs_first: bool = False) -> list[str]:
    """The names of the network's inputs and outputs."""
    own = graph.library.own
    added_before = {} if inputs_first else graph.late_inputs
    places = {t.name: (added_before.get(i, 0), -1) for i, t in enumerate(graph.inputs())}
    outputs = {tensor.name for tensor in graph.outputs()}
    for index in range(graph.own.num_layers):
        layer = graph.own_layer(index)
        for slot in range(layer.num_outputs):
            name = own(layer.get_output(slot)).name
            if name in outputs:
                places[name] = (index, slot)
    return sorted(places, key=places.__getitem__)


def warn_unless_kept(graph: Graph, old_order: list[str]) -> None:
    new_order = as_created(graph, inputs_first=True)
    if new_order != old_order and not order.is_pinned():
        messages.say_once(
            f"TensorRT 8 listed this engine's bindings as {old_order}, but {graph.library} lists "
            f"them as {new_order}. If the script relies on their positions, run it with "
            f"--binding-order {shlex.quote(','.join(old_order))}."
        )
