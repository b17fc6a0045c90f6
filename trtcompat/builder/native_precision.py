"""Handing a program's requests to a TensorRT that has precision flags and calibration itself."""

from __future__ import annotations

import contextlib
import warnings
from typing import Any, Iterator

from trtcompat.builder.int8.calibrators import CheckedCalibrator
from trtcompat.builder.request import NetworkRequests, Precision
from trtcompat.builder.translation import Notify
from trtcompat.errors import BuildError

_PINS_HOLD = ("PREFER_PRECISION_CONSTRAINTS", "OBEY_PRECISION_CONSTRAINTS")


@contextlib.contextmanager
def natively(
    trt: Any,
    network: Any,
    config: Any,
    precision: Precision,
    requests: NetworkRequests,
    notify: Notify,
) -> Iterator[None]:
    """For a build inside the block. Raises after it if the calibrator failed."""
    failures: list[BuildError] = []
    with warnings.catch_warnings(), contextlib.ExitStack() as undo:
        warnings.simplefilter("ignore", DeprecationWarning)  # 10.x warns of all that follows
        _assign_to_network(network, requests, undo)
        for flag in _flags(trt, config, precision, requests):
            if not config.get_flag(flag):
                config.set_flag(flag)
                undo.callback(config.clear_flag, flag)
        if precision.int8 and precision.int8_calibrator is not None:
            adapter = _adapted(trt, CheckedCalibrator(precision.int8_calibrator, notify), failures)
            config.int8_calibrator = adapter
            undo.callback(setattr, config, "int8_calibrator", None)
        if precision.calibration_profile is not None:
            config.set_calibration_profile(precision.calibration_profile)
        yield
    if failures:
        raise failures[0]


def _flags(trt: Any, config: Any, precision: Precision, requests: NetworkRequests) -> list[Any]:
    known = trt.BuilderFlag.__members__
    if precision.bf16 and "BF16" not in known:
        raise BuildError(
            f"TensorRT {trt.__version__} has no BF16, which came with 9. Ask for FP16."
        )
    asked = {"FP16": precision.fp16, "BF16": precision.bf16, "INT8": precision.int8}
    pins = requests.layer_precisions or requests.output_types
    asked[_PINS_HOLD[0]] = bool(pins) and not config.get_flag(known[_PINS_HOLD[1]])
    return [known[name] for name, wanted in asked.items() if wanted]


def _assign_to_network(network: Any, requests: NetworkRequests, undo: contextlib.ExitStack) -> None:
    """Pins are undone, since the program may take them away before its next build."""
    tensors = [network.get_input(index) for index in range(network.num_inputs)]
    for layer in map(network.get_layer, range(network.num_layers)):
        if layer.name in requests.layer_precisions:
            layer.precision = requests.layer_precisions[layer.name]
            undo.callback(layer.reset_precision)
        for index, tensor in enumerate(map(layer.get_output, range(layer.num_outputs))):
            tensors.append(tensor)
            if tensor.name in requests.output_types:
                layer.set_output_type(index, requests.output_types[tensor.name])
                undo.callback(layer.reset_output_type, index)
    for tensor in tensors:
        if tensor.name in requests.dynamic_ranges:
            tensor.dynamic_range = requests.dynamic_ranges[tensor.name]
        if tensor.name in requests.io_types:
            tensor.dtype = requests.io_types[tensor.name]


def _adapted(trt: Any, calibrator: CheckedCalibrator, failures: list[BuildError]) -> Any:
    """An instance of TensorRT's own class. TensorRT swallows exceptions, so they are collected."""
    minmax = calibrator.method == "minmax"
    base = trt.IInt8MinMaxCalibrator if minmax else trt.IInt8EntropyCalibrator2
    batch_size, cache = calibrator.batch_size, calibrator.read_cache()

    class Adapter(base):  # type: ignore[misc, valid-type]
        def get_batch_size(self) -> int:
            return batch_size

        def get_batch(self, names: list[str]) -> list[int] | None:
            try:
                return calibrator.get_batch(names) or None
            except BuildError as error:
                failures.append(error)
                return None

        def read_calibration_cache(self) -> Any:
            return cache

        def write_calibration_cache(self, cache: Any) -> None:
            if not failures:
                calibrator.write_cache(cache)

    return Adapter()
