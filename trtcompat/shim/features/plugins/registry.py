"""The plugin registry: its old look-up, and creators for the stock plugins that it lacks."""

from __future__ import annotations

from typing import Any, Callable, Iterable

from trtcompat.backends.plugins import is_registered, registered_plugins
from trtcompat.builder.stock_plugins.advice import advice_for
from trtcompat.builder.stock_plugins.table import STOCK_PLUGINS, find_stock_plugin
from trtcompat.shim import messages
from trtcompat.shim.core import Shim
from trtcompat.shim.features.plugins.creators import Creator
from trtcompat.shim.side_table import SideTable

_OWNER = "IPluginRegistry"
HOW_TO_LOAD = "with ctypes.CDLL first"


def apply(shim: Shim) -> None:
    # The look-up is no plain rename: scripts seldom check for None.
    for old, new, make in (
        ("get_plugin_creator", "get_creator", _look_up),
        ("plugin_creator_list", "all_creators", _listing),
    ):
        natives = {
            name: shim.to_wrap(_OWNER, name) for name in (old, new) if shim.has(_OWNER, name)
        }
        for name, native in natives.items():
            shim.override(_OWNER, name, make(shim, native), report_uses=name == old)
        if new in natives:
            shim.restore(_OWNER, old, make(shim, natives[new]))
    _keep_fields_alive(shim)


def _look_up(shim: Shim, native: Callable[..., object]) -> Callable[..., object]:
    library = shim.library

    def get_creator(self: object, type: str, version: str, plugin_namespace: str = "") -> object:
        if shim.state.scope.caller_era() is None or is_registered(library, type, version):
            return native(self, type, version, plugin_namespace)
        stock = find_stock_plugin(type, version, plugin_namespace)
        if stock is not None:
            return Creator(library, stock, version)
        creator = native(self, type, version, plugin_namespace)  # it may be in a parent registry
        if creator is None:
            how = HOW_TO_LOAD if library.has("INetworkDefinition.add_plugin_v2") else None
            advice = advice_for(library, type, how)
            messages.say_once(f"No plugin named {type!r} has version {version!r}. {advice}")
        return creator

    return get_creator


def _listing(shim: Shim, native: property) -> property:
    library = shim.library

    def creators(self: object) -> list[object]:
        if shim.state.scope.caller_era() is None:
            return list(native.__get__(self))
        registered = registered_plugins(library)
        taken = {name for name, _ in registered}
        replacements = (
            Creator(library, stock, version)
            for stock in STOCK_PLUGINS.values()
            for version in stock.versions
            if (stock.name, version) not in registered
            and not (stock.has_namesakes and stock.name in taken)
        )
        return [*native.__get__(self), *replacements]

    return property(creators)


def _keep_fields_alive(shim: Shim) -> None:
    """A collection copies a field but not its array, which is freed if the field was a temporary.

    NVIDIA's creators read the freed memory, mostly in time. Ours would allocate over it first.
    """
    owner = "PluginFieldCollection"
    kept: SideTable[list[object]] = SideTable(lambda _: [])

    def keeping(method: Callable[..., object]) -> Callable[..., object]:
        def keep(self: object, *args: Any, **kwargs: object) -> object:
            held = [list(arg) if isinstance(arg, Iterable) else arg for arg in args]
            kept.of(self).append((args, held, kwargs))
            return method(self, *held, **kwargs)

        return keep

    for name in ("__init__", "append", "extend", "insert"):
        shim.override(owner, name, keeping(shim.to_wrap(owner, name)))
