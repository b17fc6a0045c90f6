"""NVIDIA's stock plugins, which real TensorRT has without any library of the user's."""

from __future__ import annotations

import onnx

from trtcompat.builder.stock_plugins.advice import OTHER_STOCK_PLUGINS
from trtcompat.builder.stock_plugins.onnx_nodes import replace_nodes
from trtcompat.builder.stock_plugins.table import STOCK_PLUGINS
from trtcompat.testing.trt.world import World
from trtcompat.testing.unsimulated import excuse, note, own_libraries

NOTHING_FOUND = r"(?i)plugin|creator|None|^(StopIteration|IndexError|KeyError)"
"""For an `Excuse`: how a program fails that has looked for a plugin in vain."""

_REPLACEABLE = {name: plugin for name, plugin in STOCK_PLUGINS.items() if not plugin.has_namesakes}


def is_stock(world: World, name: str) -> bool:
    if name not in _REPLACEABLE:
        return name in OTHER_STOCK_PLUGINS
    gone_in = _REPLACEABLE[name].gone_in
    return gone_in is None or world.major < gone_in


def write_as_standard_nodes(world: World, model: onnx.ModelProto) -> None:
    if any(node.op_type in _REPLACEABLE for node in model.graph.node):
        replace_nodes(model, lambda name, version: is_stock(world, name))


def note_missing_plugin(world: World, name: str) -> None:
    """Call it where the program is told that there is no such plugin."""
    stock = [f"NVIDIA's plugin {name} is not simulated."] if is_stock(world, name) else []
    for reason in stock or own_libraries[-1:]:
        excuse(note(reason), NOTHING_FOUND)
