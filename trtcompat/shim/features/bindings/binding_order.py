"""Noticing the one order of bindings that a build cannot restore.

TensorRT 8 listed inputs and outputs together, in the order in which they were created. Later
versions list every input first.
"""

from __future__ import annotations

import shlex

from trtcompat.shim import messages, state
from trtcompat.shim.records import NetworkRecord


def as_created(net: NetworkRecord, inputs_first: bool = False) -> list[str]:
    """The names of the network's inputs and outputs."""
    own = net.library.own
    added_before = {} if inputs_first else net.late_inputs
    places = {t.name: (added_before.get(i, 0), -1) for i, t in enumerate(net.inputs())}
    outputs = {tensor.name for tensor in net.outputs()}
    for index in range(net.own.num_layers):
        layer = net.own_layer(index)
        for slot in range(layer.num_outputs):
            name = own(layer.get_output(slot)).name
            if name in outputs:
                places[name] = (index, slot)
    return sorted(places, key=places.__getitem__)


def warn_unless_kept(net: NetworkRecord, old_order: list[str]) -> None:
    new_order = as_created(net, inputs_first=True)
    if new_order != old_order and not state.current.binding_orders:
        messages.say_once(
            f"TensorRT 8 listed this engine's bindings as {old_order}, but {net.library} lists "
            f"them as {new_order}. If the script relies on their positions, run it with "
            f"--binding-order {shlex.quote(','.join(old_order))}."
        )
