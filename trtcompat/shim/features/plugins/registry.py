"""The plugin registry's old look-up, and what to say when a plugin is not there."""

from __future__ import annotations

from typing import Any, NoReturn

from trtcompat.backends.library import Library
from trtcompat.catalog.advice import REWRITE_PLUGIN
from trtcompat.shim import messages
from trtcompat.shim.core import Shim
from trtcompat.shim.features.renames import RemovedError

HOW_TO_LOAD = "with ctypes.CDLL first"
#: Stock plugins of TensorRT 8 that NVIDIA's sources of 11 no longer have.
_REMOVED = frozenset(
    {
        "BatchTilePlugin_TRT",
        "BatchedNMSDynamic_TRT",
        "BatchedNMS_TRT",
        "Clip_TRT",
        "CoordConvAC",
        "CropAndResize",
        "CustomGeluPluginDynamic",
        "LReLU_TRT",
        "NMSDynamic_TRT",
        "NMS_TRT",
        "Normalize_TRT",
        "Proposal",
        "ProposalDynamic",
        "SpecialSlice_TRT",
        "Split",
    }
)


def apply(shim: Shim) -> None:
    # Not a plain rename: the keywords differ, and scripts seldom check for None.
    def get_plugin_creator(
        self: Any, type: str, version: str, plugin_namespace: str = ""
    ) -> object:
        creator = self.get_creator(type, version, plugin_namespace)
        if creator is None:
            messages.say_once(explain_missing(shim.library, type))
        return creator

    def add_plugin_v2(self: object, *args: object, **kwargs: object) -> NoReturn:
        raise RemovedError(f"{shim.library} has no `add_plugin_v2`. {REWRITE_PLUGIN}")

    shim.restore("IPluginRegistry", "get_plugin_creator", get_plugin_creator)
    if shim.lacks("INetworkDefinition", "add_plugin_v2"):  # TensorRT-RTX
        shim.override_all("INetworkDefinition", add_plugin_v2)


def explain_missing(library: Library, name: str) -> str:
    if name in _REMOVED and library.can.strongly_typed:
        return (
            f"The stock plugin {name!r} is not part of {library}. Export the model with standard "
            "ONNX operators in its place."
        )
    return (
        f"No plugin named {name!r} is registered. Call init_libnvinfer_plugins for a stock plugin; "
        f"a library of your own must be rebuilt against {library} and loaded first."
    )
