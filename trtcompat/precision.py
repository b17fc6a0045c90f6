"""FP16, BF16 and INT8 for a network and a config that you made, on every TensorRT.

These stand for the precision flags, calibrators and per-layer settings that TensorRT 11 removed.
They patch nothing. Each only notes a request, which `build_serialized_network` then honours.
"""

from __future__ import annotations

import contextlib
import functools
import logging
import sys
import weakref
from typing import Any

from trtcompat.backends.library import MODULE_NAMES, Library, library_of
from trtcompat.builder.built_engine import load_built
from trtcompat.builder.editor import NetworkEditor
from trtcompat.builder.int8.calibrators import CalibrationAlgoType, Calibrator, MinMaxCalibrator
from trtcompat.builder.native_precision import natively
from trtcompat.builder.request import NetworkRequests, Precision, translate
from trtcompat.builder.tensor_probe import quick_config
from trtcompat.builder.translation import Translation, build_network
from trtcompat.builder.typing_mode import is_strongly_typed
from trtcompat.errors import InputError

__all__ = [
    "CalibrationAlgoType",
    "Calibrator",
    "MinMaxCalibrator",
    "Precision",
    "build_engine",
    "build_serialized_network",
    "of",
    "set_dynamic_range",
    "set_io_type",
    "set_layer_precision",
    "set_output_type",
]

_log = logging.getLogger("trtcompat")
_precisions: weakref.WeakKeyDictionary[Any, Precision] = weakref.WeakKeyDictionary()
_requests: weakref.WeakKeyDictionary[Any, NetworkRequests] = weakref.WeakKeyDictionary()
# A tensor does not know its network, so its requests wait here for the build that finds it.
_unclaimed: dict[Any, dict[str, Any]] = {}


def of(config: Any) -> Precision:
    """The precision settings of a builder config, to read and to assign."""
    if not hasattr(config, "add_optimization_profile"):
        raise InputError(f"Expected a trt.IBuilderConfig, but got a {type(config).__name__}.")
    return _precisions.setdefault(config, Precision())


def set_layer_precision(layer: Any, dtype: Any) -> None:
    """Pin a layer to a `trt.DataType`, as `layer.precision` did. None takes the pin away."""
    if layer.num_outputs:
        _note(layer.get_output(0), "layer_precisions", _checked(dtype))


def set_output_type(layer: Any, index: int, dtype: Any) -> None:
    """Pin a layer's result to a `trt.DataType`. To convert a tensor, use `add_cast`."""
    _note(layer.get_output(range(layer.num_outputs)[index]), "output_types", _checked(dtype))


def set_io_type(tensor: Any, dtype: Any) -> None:
    """Give an input or output this type in the engine. INT8 needs a range or a calibrator."""
    _note(tensor, "io_types", _checked(dtype))


def set_dynamic_range(tensor: Any, min: float, max: float) -> bool:
    """Set the range that INT8 covers for a tensor, in place of the calibrator's. Returns True."""
    if not min <= max:
        raise InputError(
            f"A dynamic range is min, max, but {tensor.name!r} was given {min}, {max}."
        )
    _note(tensor, "dynamic_ranges", (float(min), float(max)))
    return True


def build_serialized_network(
    builder: Any,
    network: Any,
    config: Any,
    *,
    int32_io: bool = False,
    old_output_order: bool = False,
    fp32_batches: bool = False,
) -> Any:
    """The plan, or None if TensorRT refuses and tells its logger why.

    int32_io: make int64 inputs and outputs int32, as TensorRT 8 did.
    old_output_order: list the outputs in the order of their layers, as TensorRT 8 did.
    fp32_batches: the calibrator gives FP32 for FP16, BF16 and UINT8 inputs, as for TensorRT 10.

    Raises BuildError if calibration fails, or if a request cannot be honoured.
    """
    library = _library_of(builder)
    precision, requests = of(config), _claim(library, network)
    requests.int32_io, requests.old_output_order = int32_io, old_output_order
    requests.fp32_batches = fp32_batches
    edits_io = (int32_io or old_output_order) and not library.can.bindings
    if is_strongly_typed(library, network) and (edits_io or not _is_shimmed(library, config)):
        with contextlib.ExitStack() as undo:
            quick = functools.partial(_calibration_config, library, builder, config, undo)
            translation = translate(
                library, builder, network, precision, requests, quick, _log.warning
            )
        return build_network(library, builder, network, config, translation)
    with natively(library.module, network, config, precision, requests, _log.warning):
        if not edits_io:
            return builder.build_serialized_network(network, config)
        translation = Translation(int32_io=int32_io, old_output_order=old_output_order)
        return build_network(library, builder, network, config, translation)


def build_engine(
    builder: Any,
    network: Any,
    config: Any,
    *,
    int32_io: bool = False,
    old_output_order: bool = False,
    fp32_batches: bool = False,
) -> Any:
    """As `build_serialized_network`, but gives the `trt.ICudaEngine`, or None."""
    plan = build_serialized_network(
        builder,
        network,
        config,
        int32_io=int32_io,
        old_output_order=old_output_order,
        fp32_batches=fp32_batches,
    )
    if plan is None:
        return None
    library = _library_of(builder)
    # TensorRT-RTX has no DLA, and logs an error when asked about one.
    core = -1 if library.can.compiles_at_run_time else library.unpatched(config).DLA_core
    return load_built(library, library.module.Runtime(builder.logger), plan, core)


def _is_shimmed(library: Library, config: Any) -> bool:
    """Whether `install` has brought weak typing back. Its networks need its own build."""
    return library.can.strongly_typed and hasattr(config, "int8_calibrator")


def _calibration_config(
    library: Library, builder: Any, config: Any, undo: contextlib.ExitStack
) -> Any:
    quick, unpatched = quick_config(library, builder), library.unpatched(config)
    if of(config).calibration_profile is not None:
        library.unpatched(quick).add_optimization_profile(of(config).calibration_profile)
    elif unpatched.num_optimization_profiles:  # which a config does not give back
        undo.callback(setattr, unpatched, "flags", unpatched.flags)
        unpatched.flags = library.unpatched(quick).flags
        return config
    return quick


def _checked(dtype: Any) -> Any:
    if dtype is not None and type(dtype).__name__ != "DataType":
        raise InputError(f"Expected a trt.DataType, such as trt.float16, but got {dtype!r}.")
    return dtype


def _note(tensor: Any, kind: str, value: Any) -> None:
    _unclaimed.setdefault(tensor, {})[kind] = value


def _claim(library: Library, network: Any) -> NetworkRequests:
    requests = _requests.setdefault(network, NetworkRequests())
    editor = NetworkEditor(library, network)
    layers = editor.layers() if _unclaimed else []
    producers = {tensor: layer.name for layer in layers for tensor in layer.outputs}
    for tensor in (*editor.inputs(), *producers):
        for kind, value in _unclaimed.pop(tensor, {}).items():
            name = (
                producers[tensor] if kind == "layer_precisions" else editor.unpatched(tensor).name
            )
            table = getattr(requests, kind)
            table.pop(name, None)
            if value is not None:
                table[name] = value
    return requests


def _library_of(builder: Any) -> Library:
    for module in filter(None, map(sys.modules.get, MODULE_NAMES)):
        if isinstance(builder, getattr(module, "Builder", ())):
            return library_of(module)
    raise InputError(f"Expected a trt.Builder, but got a {type(builder).__name__}.")
