"""What a script gets from the registry for a stock plugin that standard layers replace."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any, Iterable

import numpy as np

from trtcompat.backends.library import Library
from trtcompat.builder.stock_plugins.table import StockPlugin
from trtcompat.errors import BuildError
from trtcompat.shim import messages


@dataclass
class Plugin:
    """For an `IPluginV2`."""

    stock: StockPlugin = field(repr=False)
    fields: dict[str, object]
    plugin_type: str
    plugin_version: str
    num_outputs: int
    plugin_namespace: str = ""

    def clone(self) -> Plugin:
        return replace(self)

    def destroy(self) -> None:
        """Scripts may free a plugin, and this one holds nothing on the GPU."""


class Creator:
    """For an `IPluginCreator`. As there, a failure gives None."""

    plugin_namespace = ""

    def __init__(self, library: Library, stock: StockPlugin, version: str) -> None:
        self._library = library
        self._stock = stock
        self.name = stock.name
        self.plugin_version = version

    @property
    def field_names(self) -> list[object]:
        trt, fields = self._library.trt, []
        for name, kind in self._stock.fields.items():
            dtype, member = ("int32", "INT32") if kind is int else ("float32", "FLOAT32")
            fields.append(
                trt.PluginField(name, np.zeros(1, dtype), getattr(trt.PluginFieldType, member))
            )
        return fields

    def create_plugin(
        self, name: str, field_collection: Iterable[Any], phase: object = None
    ) -> Plugin | None:
        # TensorRT cannot give back the data of a field in FP16.
        given = {f.name: getattr(f, "data", f.type.name) for f in field_collection if f.size}
        try:
            fields = self._stock.read_fields(given)
        except BuildError as error:
            messages.say_once(str(error))
            return None
        outputs = self._stock.count_outputs(fields)
        return Plugin(self._stock, fields, self.name, self.plugin_version, outputs)

    def deserialize_plugin(self, name: str, serialized_plugin: object) -> None:
        messages.say_once(
            f"{self._library} has no {self.name}, so it cannot read a serialized one. Call "
            "create_plugin with its fields, and trtcompat builds it from standard layers."
        )
