"""The one order of bindings that a build cannot restore, and so has to record.

TensorRT 8 listed inputs and outputs together, in the order in which they were created. Later
versions list every input first.
"""

from __future__ import annotations

from trtcompat.shim.records import NetworkRecord


def as_created(net: NetworkRecord) -> list[str]:
    """The names of the network's inputs and outputs."""
    unpatched = net.library.unpatched
    places = {t.name: (net.late_inputs.get(i, 0), -1) for i, t in enumerate(net.inputs())}
    outputs = {tensor.name for tensor in net.outputs()}
    for index in range(net.unpatched.num_layers):
        layer = net.own_layer(index)
        for slot in range(layer.num_outputs):
            name = unpatched(layer.get_output(slot)).name
            if name in outputs:
                places[name] = (index, slot)
    return sorted(places, key=places.__getitem__)
