"""When this feature is needed, and what it then patches."""

from __future__ import annotations

from trtcompat.shim.core import Shim
from trtcompat.shim.features.plugins import layers, onnx_nodes, registry


def applies(shim: Shim) -> bool:
    """TensorRT-RTX lacks even the plugins that the newest TensorRT ships."""
    library = shim.library
    lacks_plugins = library.can.builder and not library.has("INetworkDefinition.add_plugin_v2")
    return shim.builds_for_older_code or lacks_plugins


def apply(shim: Shim) -> None:
    onnx_nodes.apply(shim)
    if shim.library.can.int64:  # before that, TensorRT ships them, and lacks layers to do without
        registry.apply(shim)
        layers.apply(shim)
