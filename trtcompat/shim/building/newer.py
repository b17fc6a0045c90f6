"""The build-time names that a script for TensorRT 10 or 11 expects, on TensorRT 8."""

from __future__ import annotations

from typing import Any

from trtcompat.shim.building import flags
from trtcompat.shim.core import Shim


def install(shim: Shim) -> None:
    def build_engine_with_config(self: Any, network: Any, config: Any) -> Any:
        return self.build_engine(network, config)

    def add_cast(self: Any, input: Any, to_type: Any) -> Any:
        layer = self.add_identity(input)
        layer.set_output_type(0, to_type)
        return layer

    def get_creator(self: Any, name: str, version: str = "1", namespace: str = "") -> Any:
        return self.get_plugin_creator(name, version, namespace)

    for owner, method in (
        ("Builder", build_engine_with_config),
        ("INetworkDefinition", add_cast),
        ("IPluginRegistry", get_creator),
    ):
        if shim.lacks(owner, method.__name__):
            shim.override(owner, method.__name__, method)

    # `create_network` drops this bit. Inputs and outputs keep their types, and the rest is FP32.
    owner = "NetworkDefinitionCreationFlag"
    if shim.lacks(owner, "STRONGLY_TYPED"):
        shim.add_member(owner, "STRONGLY_TYPED", flags.FIRST_SPARE_NUMBER)
