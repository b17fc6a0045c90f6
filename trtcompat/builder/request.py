"""What a program asks about precision, in the terms of a weakly typed TensorRT."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any, Callable

from trtcompat.backends.library import Library
from trtcompat.builder.int8.calibrating import ask_calibrator
from trtcompat.builder.int8.calibrators import CheckedCalibrator
from trtcompat.builder.int8.qdq import INT8_MAX
from trtcompat.builder.translation import Notify, Translation, is_quantized
from trtcompat.errors import BuildError


@dataclass
class Precision:
    """The precision settings that a builder config had up to TensorRT 10."""

    fp16: bool = False
    """Let layers run in FP16, as `BuilderFlag.FP16` did."""
    bf16: bool = False
    """Let layers run in BF16, as `BuilderFlag.BF16` did."""
    int8: bool = False
    """Let layers run in INT8. That needs a calibrator, dynamic ranges or Q/DQ layers."""
    int8_calibrator: Any = None
    """A `Calibrator`."""
    calibration_profile: Any = None
    """Its optimal shapes are those of the calibrator's batches; by default, the first profile's."""


@dataclass
class NetworkRequests:
    """What was assigned to a network's layers and tensors, by their names, and asked of its I/O."""

    layer_precisions: dict[str, Any] = field(default_factory=dict)
    output_types: dict[str, Any] = field(default_factory=dict)
    io_types: dict[str, Any] = field(default_factory=dict)
    dynamic_ranges: dict[str, tuple[float, float]] = field(default_factory=dict)
    int32_io: bool = False
    old_output_order: bool = False
    fp32_batches: bool = False
    """Whether a calibrator gives FP32 for FP16, BF16 and UINT8 inputs too, as on TensorRT 10."""


def translate(
    library: Library,
    builder: Any,
    network: Any,
    precision: Precision,
    requests: NetworkRequests,
    calibration_config: Callable[[], Any],
    notify: Notify,
) -> Translation:
    """The edits that honour these requests in a strongly typed network. Calibrates if it must.

    A batch has the optimal shapes of the first profile of `calibration_config()`.
    """
    ranges = requests.dynamic_ranges
    translation = Translation(
        half=precision.fp16,
        bfloat16=precision.bf16,
        int8=precision.int8,
        scales={name: max(map(abs, bounds)) / INT8_MAX for name, bounds in ranges.items()},
        layer_precisions=requests.layer_precisions,
        output_types=requests.output_types,
        io_types=requests.io_types,
        int32_io=requests.int32_io,
        old_output_order=requests.old_output_order,
        relax_workspace=True,
    )
    if not precision.int8 or is_quantized(library, network):
        return translation
    if precision.int8_calibrator is not None:
        calibrator = CheckedCalibrator(precision.int8_calibrator, notify)
        scales = ask_calibrator(
            library,
            builder,
            network,
            translation,
            calibrator,
            calibration_config,
            requests.fp32_batches,
        )
        return replace(translation, scales=scales)
    if not ranges:
        raise BuildError(
            "INT8 needs scales. Set int8_calibrator or the tensors' dynamic ranges, or export the "
            "model with Q/DQ nodes."
        )
    return translation
