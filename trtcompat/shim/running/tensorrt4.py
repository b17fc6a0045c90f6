"""`tensorrt.infer`, `tensorrt.utils` and `tensorrt.parsers`, over the API of TensorRT 5 to 7."""

from __future__ import annotations

import math
from pathlib import Path
from types import ModuleType
from typing import Any, Callable

from trtcompat import catalog
from trtcompat.files import write_atomically
from trtcompat.shim import report
from trtcompat.shim.core import Shim
from trtcompat.shim.messages import say_once
from trtcompat.shim.renames import impossible
from trtcompat.shim.running import tensorrt4_onnx

_BUILDER_SETTINGS = {
    "set_max_batch_size": "max_batch_size",
    "set_max_workspace_size": "max_workspace_size",
    "set_half2_mode": "fp16_mode",
    "set_fp16_mode": "fp16_mode",
    "set_int8_mode": "int8_mode",
    "set_int8_calibrator": "int8_calibrator",
}


def install(shim: Shim) -> None:
    onnxparser = _module(shim, "parsers.onnxparser", tensorrt4_onnx.names(shim))
    contents = {"infer": _infer(shim), "utils": _utils(shim), "parsers": {"onnxparser": onnxparser}}
    for name, names in contents.items():
        shim.restore(catalog.MODULE, name, _module(shim, name, names))
    _restore_methods(shim)


def _module(shim: Shim, name: str, names: dict[str, Any]) -> ModuleType:
    """A submodule with these names, and the impossible ones that the catalog lists for it."""
    for change in catalog.CHANGES:
        if change.owner == name and change.fit is catalog.Fit.IMPOSSIBLE:
            names[change.name] = impossible(change)
    module = ModuleType(f"tensorrt.{name}")
    vars(module).update(names, __path__=[])
    shim.add_submodule(name, module)
    if name == "parsers":  # these were modules, so `import tensorrt.parsers.uffparser` works
        for parser, stand_in in names.items():
            shim.add_submodule(f"parsers.{parser}", stand_in)
    return module


def _infer(shim: Shim) -> dict[str, Any]:
    trt = shim.trt

    def create_infer_builder(logger: Any) -> Any:
        report.hit("infer", "create_infer_builder")
        return trt.Builder(logger)

    def create_infer_runtime(logger: Any) -> Any:
        report.hit("infer", "create_infer_runtime")
        return trt.Runtime(logger)

    return {
        "ConsoleLogger": trt.Logger,
        "Logger": trt.ILogger,
        "LogSeverity": trt.ILogger.Severity,
        "Profiler": trt.Profiler,
        "DataType": trt.DataType,
        **{f"DataType_k{name}": getattr(trt.DataType, name) for name in ("FLOAT", "HALF", "INT8")},
        "create_infer_builder": create_infer_builder,
        "create_infer_runtime": create_infer_runtime,
    }


def _utils(shim: Shim) -> dict[str, Any]:
    def load_engine(logger: Any, filepath: str, plugins: Any = None) -> Any:
        report.hit("utils", "load_engine")
        return shim.trt.Runtime(logger).deserialize_cuda_engine(
            Path(filepath).read_bytes(), plugins
        )

    def write_engine_to_file(filepath: str, engine: Any) -> bool:
        report.hit("utils", "write_engine_to_file")
        write_atomically(filepath, memoryview(engine))
        return True

    return {"load_engine": load_engine, "write_engine_to_file": write_engine_to_file}


def _restore_methods(shim: Shim) -> None:
    def get_binding_dimensions(self: Any, index: int) -> Any:
        shape = self.get_binding_shape(index)
        if self.has_implicit_batch_dimension:
            return shape
        if shape and shape[0] != 1:
            say_once(
                f"Binding {index} is {tuple(shape)}, with a batch axis that TensorRT 4 code does "
                "not see. Build the plan through the shim, so that batch_size takes effect."
            )
        return shim.trt.Dims(tuple(shape)[1:])

    def to_chw(self: Any) -> Any:
        lengths = (*self, 1, 1, 1)[: max(3, len(self))]
        return shim.trt.DimsCHW(math.prod(lengths[:-2]), *lengths[-2:])

    engine, context = "ICudaEngine", "IExecutionContext"
    shim.restore_all(engine, get_binding_dimensions)
    shim.restore(engine, "get_nb_bindings", lambda self: self.num_bindings)
    shim.restore(engine, "get_binding_data_type", lambda self, i: self.get_binding_dtype(i))
    shim.restore(context, "enqueue", lambda self, *args: self.execute_async(*args))
    shim.restore(context, "get_engine", lambda self: self.engine)
    shim.restore(context, "set_profiler", _setter("profiler"))
    shim.restore("Dims", "to_DimsCHW", to_chw)
    for method, setting in _BUILDER_SETTINGS.items():
        shim.restore("Builder", method, _setter(setting))


def _setter(name: str) -> Callable[[Any, Any], None]:
    return lambda self, value: setattr(self, name, value)
