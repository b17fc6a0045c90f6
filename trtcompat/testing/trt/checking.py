"""What a build refuses in a network and its settings."""

from __future__ import annotations

from trtcompat.testing.trt.config import IBuilderConfig
from trtcompat.testing.trt.layers import ILayer
from trtcompat.testing.trt.network import INetworkDefinition
from trtcompat.testing.unsimulated import refuse

PRECISION_FLAGS = ("FP16", "BF16", "INT8", "FP8", "INT4", "FP4")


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
    asked = {
        "A plan without its weights": any(map(config.get_flag, ("STRIP_PLAN", "WEIGHTLESS"))),
        "Weight streaming": config.get_flag("WEIGHT_STREAMING"),
        "Failing on a miss in the timing cache": config.get_flag("ERROR_ON_TIMING_CACHE_MISS"),
        "DLA": "DLA" in map(config.get_device_type, network.layers)
        or config.engine_capability.startswith("DLA"),
        "A safety engine": config.engine_capability.startswith("SAFE")
        or config.get_flag("SAFETY_SCOPE"),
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
    if quantized and not (config.get_flag("INT8") or config.get_flag("FP8")):
        raise BuildFailure(
            "Int8 precision has been set for a layer or layer output, but int8 is not configured "
            "in the builder"
        )
    calibrator = config.int8_calibrator
    if quantized or not config.get_flag("INT8"):
        return
    if calibrator is None:
        if any(tensor.range for layer in network.layers for tensor in layer.outputs):
            return
        raise BuildFailure("Calibration failure occurred with no scaling factors detected.")
    if not calibrator.read_calibration_cache():
        # The calibrator's code is exercised, but the model keeps its own precision.
        while calibrator.get_batch([tensor.name for tensor in network.inputs]):
            pass
