"""`tensorrt.infer`, `tensorrt.utils` and `tensorrt.parsers`, over the API of TensorRT 5 to 7."""

from __future__ import annotations

import math
from pathlib import Path
from types import ModuleType
from typing import Any, Callable

from trtcompat import catalog
from trtcompat.backends.native import Dims, Engine
from trtcompat.files import write_atomically
from trtcompat.shim import report
from trtcompat.shim.core import Shim
from trtcompat.shim.features.renames import impossible
from trtcompat.shim.features.tensorrt4 import onnxparser
from trtcompat.shim.messages import say_once

_BUILDER_SETTINGS = {
    "set_max_batch_size": "max_batch_size",
    "set_max_workspace_size": "max_workspace_size",
    "set_half2_mode": "fp16_mode",
    "set_fp16_mode": "fp16_mode",
    "set_int8_mode": "int8_mode",
    "set_int8_calibrator": "int8_calibrator",
}


def apply(shim: Shim) -> None:
    if shim.wants(catalog.MODULE, "legacy"):
        _restore_methods(shim)
        _restore_legacy_package(shim)
    if shim.wants(catalog.MODULE, "infer"):
        _restore_top_level_modules(shim)


def _restore_legacy_package(shim: Shim) -> None:
    """TensorRT 5 and 6 kept the old modules here."""
    modules = _modules(shim, "legacy.")
    shim.restore(catalog.MODULE, "legacy", _module(shim, "legacy", modules))


def _restore_top_level_modules(shim: Shim) -> None:
    for name, module in _modules(shim, "").items():
        shim.restore(catalog.MODULE, name, module)


def _modules(shim: Shim, prefix: str) -> dict[str, object]:
    loggers: list[object] = []
    onnx = _module(shim, f"{prefix}parsers.onnxparser", onnxparser.names(shim, loggers))
    contents: dict[str, dict[str, Any]] = {
        "infer": _infer(shim, loggers),
        "utils": _utils(shim),
        "parsers": {"onnxparser": onnx},
    }
    for change in catalog.CHANGES:
        if change.owner in contents and change.fidelity is catalog.Fidelity.IMPOSSIBLE:
            contents[change.owner][change.name] = impossible(change)
    for name, parser in contents["parsers"].items():
        shim.add_submodule(f"{prefix}parsers.{name}", parser)
    return {name: _module(shim, prefix + name, names) for name, names in contents.items()}


def _module(shim: Shim, name: str, names: dict[str, object]) -> ModuleType:
    module = ModuleType(f"tensorrt.{name}")
    vars(module).update(names, __path__=[])
    shim.add_submodule(name, module)
    return module


def _infer(shim: Shim, loggers: list[object]) -> dict[str, object]:
    trt = shim.patched

    def console_logger(logger: object, *args: object, **kwargs: object) -> None:
        trt.Logger.__init__(logger, *args, **kwargs)
        loggers.append(logger)

    def create_infer_builder(logger: object) -> object:
        report.hit("infer", "create_infer_builder")
        return trt.Builder(logger)

    def create_infer_runtime(logger: object) -> object:
        report.hit("infer", "create_infer_runtime")
        return trt.Runtime(logger)

    return {
        "ConsoleLogger": type("ConsoleLogger", (trt.Logger,), {"__init__": console_logger}),
        "Logger": trt.ILogger,
        "LogSeverity": trt.ILogger.Severity,
        # Not `trt.Profiler`: TensorRT never calls the methods of its subclasses.
        "Profiler": type("Profiler", (trt.IProfiler,), {"report_layer_time": _print_layer_time}),
        "DataType": trt.DataType,
        **{f"DataType_k{name}": getattr(trt.DataType, name) for name in ("FLOAT", "HALF", "INT8")},
        "create_infer_builder": create_infer_builder,
        "create_infer_runtime": create_infer_runtime,
    }


def _print_layer_time(profiler: object, layer_name: str, ms: float) -> None:
    print(f"{layer_name}: {ms:.4f}ms")


def _utils(shim: Shim) -> dict[str, object]:
    def load_engine(logger: object, filepath: str, plugins: object = None) -> object:
        report.hit("utils", "load_engine")
        return shim.patched.Runtime(logger).deserialize_cuda_engine(
            Path(filepath).read_bytes(), plugins
        )

    def write_engine_to_file(filepath: str, engine: memoryview) -> bool:
        report.hit("utils", "write_engine_to_file")
        write_atomically(filepath, memoryview(engine))
        return True

    return {"load_engine": load_engine, "write_engine_to_file": write_engine_to_file}


def _restore_methods(shim: Shim) -> None:
    def get_binding_dimensions(self: Engine, index: int) -> object:
        shape = self.get_binding_shape(index)
        if self.has_implicit_batch_dimension:
            return shape
        if shape and shape[0] != 1:
            say_once(
                f"Binding {index} is {tuple(shape)}, with a batch axis that TensorRT 4 code does "
                "not see. Build the plan through the shim, so that batch_size takes effect."
            )
        return shim.patched.Dims(tuple(shape)[1:])

    def to_chw(self: Dims) -> object:
        lengths = (*self, 1, 1, 1)[: max(3, len(self))]
        return shim.patched.DimsCHW(math.prod(lengths[:-2]), *lengths[-2:])

    methods: dict[str, dict[str, object]] = {
        "ICudaEngine": {
            "get_binding_dimensions": get_binding_dimensions,
            "get_binding_data_type": lambda self, index: self.get_binding_dtype(index),
            "get_nb_bindings": lambda self: self.num_bindings,
        },
        "IExecutionContext": {
            "enqueue": lambda self, *args: self.execute_async(*args),
            "get_engine": lambda self: self.engine,
            "set_profiler": _setter("profiler"),
        },
        "Dims": {"to_DimsCHW": to_chw},
        "Builder": {method: _setter(setting) for method, setting in _BUILDER_SETTINGS.items()},
    }
    for owner, by_name in methods.items():
        for name, method in by_name.items():
            if shim.lacks(owner, name):
                shim.override(owner, name, method, report_uses=True)


def _setter(name: str) -> Callable[[object, object], None]:
    return lambda self, value: setattr(self, name, value)
