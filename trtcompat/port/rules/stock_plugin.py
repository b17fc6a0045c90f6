"""Plugins that TensorRT no longer ships, which the shim builds from standard layers."""

from __future__ import annotations

import ast
from typing import Iterator

from trtcompat.port.findings import Finding, Remedy, Rule
from trtcompat.port.reading.module import Module
from trtcompat.port.reading.tree import last_name, literal

rule = Rule("TRT114", "stock-plugin", "A plugin that the target no longer ships")

_LOOKUPS = {"get_plugin_creator", "plugin_creator_list", "get_creator", "all_creators"}


@rule.inspects
def inspect(module: Module) -> Iterator[Finding]:
    """The name may reach the registry by any way, so it counts wherever the file has it."""
    attributes = module.tree.all(ast.Attribute) if "creator" in module.text.code else []
    if not module.uses_tensorrt or _LOOKUPS.isdisjoint(map(last_name, attributes)):
        return
    from trtcompat.builder.stock_plugins.table import STOCK_PLUGINS  # It takes NumPy with it.

    for node in module.tree.all(ast.Constant):
        plugin = STOCK_PLUGINS.get(literal(node))
        if plugin and (plugin.gone_in or module.target + 1) <= module.target:
            message = f"The plugin `{plugin.name}` was removed in TensorRT {plugin.gone_in}"
            if not module.is_guarded(node):
                yield rule.found(node, message, "Build it from standard layers.", Remedy.SHIM)
