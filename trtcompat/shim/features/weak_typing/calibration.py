"""Driving a script's calibrator as TensorRT did, to find the INT8 scale of each tensor."""

from __future__ import annotations

import contextlib
import re
from typing import Any, Iterator

import numpy as np

from trtcompat.backends.native import (
    Address,
    Config,
    Tensor,
)
from trtcompat.builder import int8
from trtcompat.builder.int8.calibration import INT8_MAX
from trtcompat.builder.model import OnnxModel
from trtcompat.cuda import find_provider
from trtcompat.dtypes import Array, numpy_dtype
from trtcompat.errors import BuildError
from trtcompat.shim import messages
from trtcompat.shim.records import NetworkRecord

_ORIGIN = re.compile(r"\[ONNX Layer: (.*)\]")


def quantized(net: NetworkRecord, model: OnnxModel, config: Config) -> OnnxModel:
    return int8.quantize(model, _find_scales(net, model, config), skip=_pinned_nodes(net))


def _find_scales(net: NetworkRecord, model: OnnxModel, config: Config) -> dict[str, float]:
    """The calibrator's scales, overruled by dynamic ranges."""
    calibrator = net.records.configs.of(config).int8_calibrator
    if calibrator is None and not net.dynamic_ranges:
        raise BuildError(
            "INT8 needs scales. Set int8_calibrator or the tensors' dynamic ranges, or export the "
            "model with Q/DQ nodes."
        )
    scales = {} if calibrator is None else _ask(calibrator, net, model, config)
    for name, (low, high) in net.dynamic_ranges.items():
        scales[name] = max(abs(low), abs(high)) / INT8_MAX
    return scales


def _pinned_nodes(net: NetworkRecord) -> set[str]:
    """The ONNX nodes that the layers pinned to a floating type came from."""
    nodes = set()
    for layer in net.layers.values():
        precision = layer.assigned.get("precision")
        if precision is not None and precision.name != "INT8":
            nodes.update(_ORIGIN.findall(layer.own.metadata) or [layer.own.name])
    return nodes


def _ask(calibrator: Any, net: NetworkRecord, model: OnnxModel, config: Config) -> dict[str, float]:
    cache = _call(calibrator, "read_calibration_cache")
    if cache is not None and len(cache):
        return int8.read_cache(cache)
    algorithm = getattr(_call(calibrator, "get_algorithm"), "name", "")
    method = "minmax" if algorithm == "MINMAX_CALIBRATION" else "entropy"
    scales = int8.calibrate(model, _batches(calibrator, net, config), method)
    _call(calibrator, "write_calibration_cache", memoryview(int8.write_cache(scales, method)))
    return scales


def _call(calibrator: Any, method: str, *args: object) -> Any:
    """TensorRT took an exception for None, and scripts end their batches that way."""
    try:
        return getattr(calibrator, method)(*args)
    except Exception as error:
        messages.say_once(f"The calibrator's {method} raised {error!r}, which counts as None.")
        return None


def _batches(calibrator: Any, net: NetworkRecord, config: Config) -> Iterator[dict[str, Array]]:
    inputs = net.inputs()
    names = [tensor.name for tensor in inputs]
    shapes = [_batch_shape(calibrator, net, config, tensor) for tensor in inputs]
    dtypes = [numpy_dtype(tensor.dtype) for tensor in inputs]
    count = 0
    while True:
        addresses = _call(calibrator, "get_batch", list(names))
        if addresses is None or not len(addresses):
            break
        if len(addresses) < len(names):
            raise BuildError(
                f"The calibrator's get_batch gave {len(addresses)} addresses for the inputs "
                f"{names}. Return one for each."
            )
        arrays = map(_download, addresses, map(np.empty, shapes, dtypes))
        yield dict(zip(names, arrays))
        count += 1
    if not count:
        raise BuildError(
            "The calibrator gave neither a cache nor a batch. Check that it finds its data, and "
            "that an earlier build has not used its batches up."
        )


def _batch_shape(
    calibrator: Any, net: NetworkRecord, config: Config, tensor: Tensor
) -> tuple[int, ...]:
    shape = tuple(tensor.shape)
    if net.implicit:
        return (calibrator.get_batch_size(), *shape[1:])
    if -1 not in shape:
        return shape
    record = net.records.configs.of(config)
    profile = record.calibration_profile or next(iter(record.profiles), None)
    shapes = [] if profile is None else profile.get_shape(tensor.name)
    if not shapes:
        raise BuildError(
            f"The input {tensor.name!r} has a dynamic shape, and no profile says in which shape "
            "to calibrate it. Add an optimization profile for it."
        )
    _, optimal, _ = shapes
    return tuple(optimal)


def _download(address: Address, array: Array) -> Array:
    """Fill the array from the script's device memory, which may be in a context of its own."""
    address, provider = int(address), find_provider()
    if provider.driver is not None:
        with provider.context.active():
            device = provider.driver.device_of(address)
        if device is None:
            raise BuildError(
                f"The calibrator's get_batch gave {address:#x}, which is no device memory. Return "
                "the address of an allocation that outlives the call."
            )
        provider = find_provider(device=device)
    with provider.context.active(), contextlib.closing(provider.create_stream()) as stream:
        # The script's own upload may still be under way.
        if provider.driver is None or not provider.driver.wait_if_foreign(address):
            provider.synchronize()
        stream.download(array.ctypes.data, address, array.nbytes)
        stream.synchronize()
    return array
