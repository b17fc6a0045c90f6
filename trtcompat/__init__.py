"""Run code written for any TensorRT on the one that is installed."""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

from trtcompat.errors import (
    BuildError,
    ExecutionError,
    InputError,
    OutOfMemoryError,
    PlanError,
    SetupError,
    TrtCompatError,
)

if TYPE_CHECKING:
    from trtcompat import networks, precision, testing
    from trtcompat.arrays.device_array import DeviceArray
    from trtcompat.building import build
    from trtcompat.engine import Engine, Runner, TensorSpec, load
    from trtcompat.shim import install, uninstall

__version__ = "0.1.0"
__all__ = [
    "BuildError",
    "DeviceArray",
    "Engine",
    "ExecutionError",
    "InputError",
    "OutOfMemoryError",
    "PlanError",
    "Runner",
    "SetupError",
    "TensorSpec",
    "TrtCompatError",
    "build",
    "install",
    "load",
    "networks",
    "precision",
    "testing",
    "uninstall",
]

# Imported on first use, so that each of the three ways in pays only for itself.
_HOMES = {
    "DeviceArray": "arrays.device_array",
    "Engine": "engine",
    "Runner": "engine",
    "TensorSpec": "engine",
    "build": "building",
    "install": "shim",
    "load": "engine",
    "uninstall": "shim",
}

if not TYPE_CHECKING:  # a checker would take every misspelt name for valid

    def __getattr__(name: str) -> Any:
        if name in ("networks", "precision", "testing", "torch"):
            return importlib.import_module(f"trtcompat.{name}")
        if name not in _HOMES:
            raise AttributeError(f"module 'trtcompat' has no attribute {name!r}")
        value = globals()[name] = getattr(
            importlib.import_module(f"trtcompat.{_HOMES[name]}"), name
        )
        return value


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
