"""`add_plugin_v2` with a stock plugin that standard layers replace."""

from __future__ import annotations

from typing import Any, Callable, Sequence

from trtcompat.backends.native import Network, Tensor
from trtcompat.builder.stock_plugins.advice import FULL_TENSORRT
from trtcompat.builder.stock_plugins.layer_ops import LayerOps
from trtcompat.errors import BuildError
from trtcompat.shim import messages
from trtcompat.shim.core import Shim
from trtcompat.shim.features.layers.composed import ComposedLayer
from trtcompat.shim.features.plugins.creators import Plugin
from trtcompat.shim.features.renames import RemovedError
from trtcompat.shim.records import NetworkRecord

_OWNER = "INetworkDefinition"
_FIRST_WITH_V3 = 10


class PluginLayer(ComposedLayer):
    def __init__(self, net: NetworkRecord, plugin: Plugin, inputs: Sequence[Tensor]) -> None:
        super().__init__(net, net.library.trt.IPluginV2Layer, net.library.trt.LayerType.PLUGIN_V2)
        self.plugin = plugin
        for index, tensor in enumerate(inputs):
            self.set_input(index, tensor)
        ops = LayerOps(net.library, net.unpatched)
        net.weights.append(ops.weights)
        with self._adding_parts():
            values = [ops.value(self._entered(index)) for index in range(len(inputs))]
            results = plugin.stock.apply(values, plugin.fields)
        self._give([result.handle for result in results])


def apply(shim: Shim) -> None:
    for name in ("add_plugin_v2", "add_plugin_v3")[: 2 if shim.newest >= _FIRST_WITH_V3 else 1]:
        shim.override(_OWNER, name, _adding(shim, name))


def _adding(shim: Shim, name: str) -> Callable[..., object]:
    native = shim.to_wrap(_OWNER, name) if shim.has(_OWNER, name) else None

    def add(self: Network, *args: object, **kwargs: object) -> object:
        plugin = kwargs.get("plugin", args[-1] if args else None)
        if isinstance(plugin, Plugin):
            return _add(shim.records.networks.of(self), plugin, kwargs.get("inputs") or args[0])
        if native is None:
            raise RemovedError(
                f"{shim.library} has neither `add_plugin_v2` nor `add_plugin_v3`, so only the "
                "stock plugins that trtcompat replaces can be added. Build this one from standard "
                f"layers. {FULL_TENSORRT}"
            )
        return native(self, *args, **kwargs)

    add.__name__ = name
    return add


def _add(net: NetworkRecord, plugin: Plugin, inputs: Any) -> PluginLayer | None:
    try:
        return PluginLayer(net, plugin, inputs)
    except BuildError as error:
        messages.say_once(f"Cannot build {plugin.plugin_type} from standard layers. {error}")
        return None
