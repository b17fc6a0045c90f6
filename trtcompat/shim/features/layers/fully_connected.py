"""`add_fully_connected`, as a 1x1 convolution over the flattened last three axes.

The weights of the two have one layout, so `kernel`, `bias`, pins and refitting carry over.
"""

from __future__ import annotations

from typing import Any

from trtcompat import catalog
from trtcompat.shim.core import Shim
from trtcompat.shim.features.layers import network
from trtcompat.shim.records import LAYERS, graph_of


class _ByRecord(type):
    def __instancecheck__(cls, layer: Any) -> bool:
        record = LAYERS.get(layer)
        return record is not None and record.fully_connected


class IFullyConnectedLayer(metaclass=_ByRecord):
    """For `isinstance` and annotations. The layers themselves are convolutions."""


def install(shim: Shim) -> None:
    library = shim.library

    def add_fully_connected(
        self: Any, input: Any, num_outputs: int, kernel: Any, bias: Any = None
    ) -> Any:
        graph = graph_of(library, self)
        graph.note_edit()
        layer = graph.own.add_convolution_nd(input, num_outputs, (1, 1), kernel, bias)
        if layer is not None:
            record = graph.tag_layer(layer, graph.own.num_layers - 1)
            record.fully_connected = True
            network.adopt(record, layer, "add_convolution_nd")
        return layer

    shim.restore("INetworkDefinition", "add_fully_connected", add_fully_connected)
    shim.restore(catalog.MODULE, "IFullyConnectedLayer", IFullyConnectedLayer)
    wanted = shim.wants(catalog.MODULE, "IFullyConnectedLayer") and not library.can.bindings
    if wanted and shim.lacks("IConvolutionLayer", "num_output_channels"):
        channels = property(
            lambda self: self.num_output_maps,
            lambda self, count: setattr(self, "num_output_maps", count),
        )
        shim.override("IConvolutionLayer", "num_output_channels", channels)
