"""`add_fully_connected`, as a 1x1 convolution over the flattened last three axes.

The weights of the two have one layout, so `kernel`, `bias`, pins and refitting carry over.
"""

from __future__ import annotations

from trtcompat import catalog
from trtcompat.backends.native import Layer, Network, Tensor
from trtcompat.shim.core import Shim
from trtcompat.shim.features.layers import network
from trtcompat.shim.records import Records


def _layer_class(records: Records) -> type:
    """For `isinstance` and annotations. The layers themselves are convolutions."""

    class ByRecord(type):
        def __instancecheck__(cls, layer: object) -> bool:
            record = records.layers.get(layer)
            return record is not None and record.fully_connected

    return ByRecord("IFullyConnectedLayer", (), {})


def apply(shim: Shim) -> None:
    def add_fully_connected(
        self: Network, input: Tensor, num_outputs: int, kernel: object, bias: object = None
    ) -> Layer | None:
        net = shim.records.networks.of(self)
        net.note_edit()
        layer = net.unpatched.add_convolution_nd(input, num_outputs, (1, 1), kernel, bias)
        if layer is not None:
            record = net.tag_layer(layer, net.unpatched.num_layers - 1)
            record.fully_connected = True
            network.adopt(record, layer, "add_convolution_nd")
        return layer

    def layer_type(self: Layer) -> object:
        record = shim.records.layers.get(self)
        is_ours = record is not None and record.fully_connected
        return shim.patched.LayerType.FULLY_CONNECTED if is_ours else shim.unpatched(self).type

    shim.restore("INetworkDefinition", "add_fully_connected", add_fully_connected)
    shim.restore(catalog.MODULE, "IFullyConnectedLayer", _layer_class(shim.records))
    is_emulated = ("INetworkDefinition", "add_fully_connected") in shim.patches
    if is_emulated and shim.lacks("IConvolutionLayer", "num_output_channels"):
        channels = property(
            lambda self: self.num_output_maps,
            lambda self, count: setattr(self, "num_output_maps", count),
        )
        shim.override("IConvolutionLayer", "num_output_channels", channels)
        shim.override("ILayer", "type", property(layer_type))
