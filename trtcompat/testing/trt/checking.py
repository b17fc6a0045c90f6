"""What a build refuses in a network and its settings."""

from __future__ import annotations

import contextlib
import os
import re

from trtcompat.testing.trt.config import IBuilderConfig
from trtcompat.testing.trt.layers import ILayer
from trtcompat.testing.trt.network import INetworkDefinition
from trtcompat.testing.trt.world import IInt8Calibrator
from trtcompat.testing.unsimulated import excuse, refuse

PRECISION_FLAGS = ("FP16", "BF16", "INT8", "FP8", "INT4", "FP4")
CONSTRAINT_FLAGS = ("OBEY_PRECISION_CONSTRAINTS", "PREFER_PRECISION_CONSTRAINTS", "STRICT_TYPES")
_HONOURED_FLAGS = (
    *("REFIT", "REFIT_IDENTICAL", "REFIT_INDIVIDUAL", "VERSION_COMPATIBLE", "EXCLUDE_LEAN_RUNTIME"),
    *("DISABLE_TIMING_CACHE", *PRECISION_FLAGS, *CONSTRAINT_FLAGS),
)
# These steer how a builder works, or which kernels it may choose. The simulator's answer is one
# that a real builder may give with each of them.
_STEERING_FLAGS = (
    *("TF32", "SPARSE_WEIGHTS", "DIRECT_IO", "GPU_FALLBACK", "REJECT_EMPTY_ALGORITHMS", "DEBUG"),
    *("ENABLE_TACTIC_HEURISTIC", "DISABLE_COMPILATION_CACHE", "EDITABLE_TIMING_CACHE"),
    *("STRICT_NANS", "MONITOR_MEMORY", "DISTRIBUTIVE_INDEPENDENCE"),
)
_FLAG_OF_TYPE = {"HALF": "FP16", "INT8": "INT8"}


class BuildFailure(Exception):
    pass


def checked_layers(network: INetworkDefinition, config: IBuilderConfig) -> list[ILayer]:
    """Those that the outputs need, in running order."""
    _check_settings(network, config)
    _check_tensors(network)
    _check_layers(network)
    _check_precision(network, config)
    return network.live_layers()


def _check_settings(network: INetworkDefinition, config: IBuilderConfig) -> None:
    """Those that would change what the program sees are never just ignored."""
    ends, linear = (*network.inputs, *network.outputs), config.world.mask("TensorFormat", "LINEAR")
    others = config.world.enums["BuilderFlag"].keys() - {*_HONOURED_FLAGS, *_STEERING_FLAGS}
    asked = {
        **{f"BuilderFlag.{flag}": config.get_flag(flag) for flag in sorted(others)},
        "DLA": "DLA" in map(config.get_device_type, network.layers)
        or config.engine_capability.startswith("DLA"),
        "A safety engine": config.engine_capability.startswith("SAFE"),
        "A vectorized format": not all(tensor.allowed_formats & linear for tensor in ends),
    }
    for what in filter(asked.get, asked):
        raise refuse(f"{what} is not simulated.")


def _check_tensors(network: INetworkDefinition) -> None:
    if not network.outputs:
        raise BuildFailure("Network must have at least one output")
    names = [tensor.name for tensor in (*network.inputs, *network.outputs)]
    for name in names:
        if names.count(name) > 1:
            raise BuildFailure(f"Tensor {name} is not distinct among the inputs and outputs")


def _check_layers(network: INetworkDefinition) -> None:
    """Even those that no output needs."""
    for layer in network.layers:
        layer.cached = None  # TensorRT reads the weights only now
    network.is_building = True
    try:
        errors = [layer.lowered.error for layer in network.layers]
    finally:
        network.is_building = False
    for error in filter(None, errors):
        raise BuildFailure(error)


def _check_precision(network: INetworkDefinition, config: IBuilderConfig) -> None:
    if network.get_flag("STRONGLY_TYPED"):
        for flag in filter(config.get_flag, PRECISION_FLAGS):
            raise BuildFailure(f"BuilderFlag::k{flag} cannot be set for a strongly typed network")
        return
    quantized = any(layer.type in ("QUANTIZE", "DEQUANTIZE") for layer in network.layers)
    requested = {dtype for layer in network.layers for dtype in layer.requested_types}
    needed = {flag for dtype, flag in _FLAG_OF_TYPE.items() if dtype in requested}
    if quantized and not config.get_flag("FP8"):
        needed.add("INT8")
    for flag in sorted(needed):
        if not config.get_flag(flag):
            raise BuildFailure(
                f"{flag.lower()} precision has been set for a layer or layer output, but "
                f"{flag.lower()} is not configured in the builder"
            )
    if not quantized and is_constrained(config):
        for dtype in sorted(requested & {"INT8", "FP8", "INT4", "FP4"}):
            raise refuse(f"A layer that is held to {dtype} without Q/DQ layers is not simulated.")
    if config.get_flag("INT8") and not quantized:
        _calibrate(network, config.int8_calibrator)


def is_constrained(config: IBuilderConfig) -> bool:
    """Whether the types that layers ask for count."""
    return any(map(config.get_flag, CONSTRAINT_FLAGS))


def _calibrate(network: INetworkDefinition, calibrator: IInt8Calibrator | None) -> None:
    """The calibrator's code is exercised, but the model keeps its own precision."""
    has_scales = any(tensor.range for layer in network.layers for tensor in layer.outputs)
    if calibrator is not None:
        if calibrator.read_calibration_cache():
            return
        # Made-up scales would be saved, and a real builder would later trust them.
        excuse("Writing a calibration cache is not simulated.", _missing_cache(calibrator))
        with contextlib.suppress(StopIteration):  # as common an end of the data as None
            while calibrator.get_batch([tensor.name for tensor in network.inputs]):
                has_scales = True
    if not has_scales:
        raise BuildFailure("Calibration failure occurred with no scaling factors detected.")


def _missing_cache(calibrator: IInt8Calibrator) -> str:
    """For an `Excuse`: a failure that names the cache, or where the calibrator would put it."""
    code = getattr(getattr(calibrator, "write_calibration_cache", None), "__code__", None)
    state = getattr(calibrator, "__dict__", {})
    attributes = [name for name in state if code and name in code.co_names]
    values = [*map(state.get, attributes), *(code.co_consts if code else ())]
    paths = [os.fspath(value) for value in values if isinstance(value, (str, os.PathLike))]
    files = [re.escape(os.path.basename(path)) for path in paths if re.search(r"[./]\S+$", path)]
    signs = [r"\n> .*(?i:(?<!timing_)cache)", "write_calibration_cache", *files]
    signs += [rf"\.{name}\b" for name in attributes]
    return rf"^(Assertion|FileNotFound)Error: (?s:.*)({'|'.join(filter(None, signs))})"
