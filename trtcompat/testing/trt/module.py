"""Assembling a `tensorrt` module from one version's surface."""

from __future__ import annotations

import math
from types import ModuleType
from typing import Any, Mapping

import numpy as np

from trtcompat.testing.gpu.machine import Machine
from trtcompat.testing.plans import StandIn
from trtcompat.testing.standins import make_module
from trtcompat.testing.surfaces import Surface
from trtcompat.testing.trt import (
    builder,
    config,
    context,
    engine,
    layers,
    network,
    parser,
    refitting,
    runtime,
    values,
)
from trtcompat.testing.trt.binding import Binder, unsimulated_function
from trtcompat.testing.trt.by_hand import (
    arithmetic,
    control,
    indexing,
    recurrent,
    sampling,
    windows,
)
from trtcompat.testing.unsimulated import refuse

SOURCES = (
    *(builder, config, context, engine, layers, network, parser, refitting, runtime, values),
    *(arithmetic, control, indexing, recurrent, sampling, windows),
)
NATIVES = {
    name: found
    for source in SOURCES
    for name, found in vars(source).items()
    if isinstance(found, type) and found.__module__ == source.__name__
}
BASES = {
    **dict.fromkeys(("Dims2", "Dims3", "Dims4"), "Dims"),
    "DimsHW": "Dims2",
    "Logger": "ILogger",
    "Profiler": "IProfiler",
}
# The module's name for a DataType: (member, bytes).
DATA_TYPES = {
    "float32": ("FLOAT", 4),
    "float16": ("HALF", 2),
    "bfloat16": ("BF16", 2),
    "fp8": ("FP8", 1),
    "fp4": ("FP4", 0.5),
    "e8m0": ("E8M0", 1),
    "int64": ("INT64", 8),
    "int32": ("INT32", 4),
    "int8": ("INT8", 1),
    "int4": ("INT4", 0.5),
    "uint8": ("UINT8", 1),
    "bool": ("BOOL", 1),
}


def tensorrt_modules(
    surface: Surface, machine: Machine, stand_ins: Mapping[bytes, StandIn]
) -> list[ModuleType]:
    """The package, and then what can be imported from it."""
    binder = Binder(surface, machine)
    binder.world.stand_ins = stand_ins
    for name in sorted(surface.classes, key=_depth):
        base = _base_of(name)
        native = NATIVES.get(name, layers.ILayer if base == "ILayer" else None)
        binder.add_class(name, surface.classes[name], base, native)
    _add_constants(binder)
    known = {**binder.classes, **binder.enums, **_functions(binder)}
    for alias, (member, _) in DATA_TYPES.items():
        known[alias] = getattr(binder.enums["DataType"], member, None)
    names = {name: known.get(name) or unsimulated_function(name) for name in surface.module}
    package = make_module("tensorrt", __path__=[], __version__=surface.version, **names)
    vars(package)["tensorrt"] = package  # the extension module, which has the same names
    modules = [package]
    if binder.world.release < (8, 6):  # since when the wheels keep it in another package
        modules.append(
            make_module("tensorrt.tensorrt", __getattr__=package.__getattribute__, **names)
        )
    if binder.world.release >= (10, 6):
        modules.append(make_module("tensorrt.plugin", __getattr__=_no_python_plugins))
    return modules


def _no_python_plugins(name: str) -> Any:
    if name in ("register", "op"):  # every use starts with one of these
        raise refuse("Plugins that are written with tensorrt.plugin are not simulated.")
    raise AttributeError(f"tensorrt.plugin.{name} is not simulated")


def _base_of(name: str) -> str | None:
    if name.endswith("Layer") and name != "ILayer":
        return "ILayer"
    if name.startswith("IInt8") and name != "IInt8Calibrator":
        return "IInt8Calibrator"
    return BASES.get(name)


def _depth(name: str) -> int:
    base = _base_of(name)
    return 1 + _depth(base) if base else 0


def _add_constants(binder: Binder) -> None:
    severity = binder.enums["Severity"]
    for name, value in {"Severity": severity, **severity.__members__}.items():
        setattr(binder.classes["ILogger"], name, value)
    binder.classes["Dims"].MAX_DIMS = 8
    sizes = dict(DATA_TYPES.values())
    binder.enums["DataType"].itemsize = property(lambda member: sizes.get(member.name))


def _functions(binder: Binder) -> dict[str, Any]:
    registry = runtime.IPluginRegistry(binder.world)

    def nptype(trt_type: Any) -> Any:
        if binder.world.release < (8, 6):
            np.bool  # noqa: B018  These releases fail here on NumPy 1.24 to 1.26.
        known = isinstance(trt_type, binder.enums["DataType"])
        if not known or trt_type.name not in values.NUMPY_TYPES:
            raise TypeError("Could not resolve TensorRT datatype to an equivalent numpy datatype.")
        return np.dtype(values.NUMPY_TYPES[trt_type.name]).type

    def init_libnvinfer_plugins(logger: Any, namespace: str) -> bool:
        return True

    return {
        "get_plugin_registry": lambda: binder.wrap("IPluginRegistry", registry),
        "init_libnvinfer_plugins": init_libnvinfer_plugins,
        "nptype": nptype,
        "volume": lambda iterable: math.prod(iterable),
    }
