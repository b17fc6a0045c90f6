"""What a build may be asked for. `build`, the command and the plan cache read these fields."""

from __future__ import annotations

import numbers
import os
from dataclasses import dataclass
from typing import Any, Callable, Iterable

from trtcompat.builder.profiles import Profiles
from trtcompat.cache.store import Place, check_place
from trtcompat.errors import InputError

PRECISIONS = ("fp32", "fp16", "int8")
HARDWARE_LEVELS = ("ampere_plus", "same_compute_capability")


@dataclass
class BuildOptions:
    """
    precision: "fp32", "fp16" or "int8". The types of inputs and outputs stay as they are.
    profiles: for dynamic inputs, a list of {name: (min, opt, max)}.
    workspace: the most scratch memory that a layer may use, in bytes.
    timing_cache: a file that makes later builds faster; it is created or updated.
    calibration: for "int8", batches of typical inputs, each as `run` takes them.
    calibration_cache: a file of INT8 scales in TensorRT's format, written from the batches,
        and used instead of them while the model is the same.
    calibration_method: how scales are found from the batches.
    progress: show a progress bar; by default, on a terminal.
    cache: True or a folder, to reuse the plan while nothing that went into it has changed.
    optimization_level: 0 to 5, from the quickest build to the fastest engine.
    tf32: let FP32 convolutions and matrix products round their inputs to a 10-bit mantissa.
    refittable: let `Engine.refit` replace the weights.
    version_compatible: let later releases of this major version of TensorRT load the plan.
    hardware_compatibility: "ampere_plus" or "same_compute_capability": other GPUs that may.
    dla_core: the DLA core to run on. Layers that it lacks run on the GPU.
    configure: called with the `IBuilderConfig` after the options above are set on it.
    """

    precision: str = "fp32"
    profiles: Profiles | None = None
    workspace: int | None = None
    timing_cache: str | os.PathLike[str] | None = None
    calibration: Iterable[Any] | None = None
    calibration_cache: str | os.PathLike[str] | None = None
    calibration_method: str = "entropy"
    progress: bool | None = None
    cache: Place = False
    optimization_level: int | None = None
    tf32: bool = True
    refittable: bool = False
    version_compatible: bool = False
    hardware_compatibility: str | None = None
    dla_core: int | None = None
    configure: Callable[[Any], object] | None = None

    def __post_init__(self) -> None:
        precision, workspace = self.precision, self.workspace
        if precision not in PRECISIONS:
            raise InputError(f"Unknown precision {precision!r}. Choose {', '.join(PRECISIONS)}.")
        if self.calibrating and precision != "int8":
            raise InputError(
                f"Calibration is only for precision 'int8', and this is {precision!r}."
            )
        if workspace is not None and not (
            isinstance(workspace, numbers.Real) and 0 <= workspace < 2**63
        ):
            raise InputError(f"workspace is a number of bytes, such as 1 << 30; got {workspace!r}.")
        self.cache = self.cache or False
        check_place("cache", self.cache)
        self._check_settings()

    def _check_settings(self) -> None:
        if self.optimization_level not in (None, *range(6)):
            raise InputError(f"optimization_level is 0 to 5, not {self.optimization_level!r}.")
        if self.hardware_compatibility not in (None, *HARDWARE_LEVELS):
            raise InputError(
                f"Unknown hardware_compatibility {self.hardware_compatibility!r}. Choose "
                f"{', '.join(HARDWARE_LEVELS)}."
            )
        if self.dla_core is not None and self.precision not in ("fp16", "int8"):
            raise InputError("A DLA computes in FP16 or INT8 only. Give one as the precision.")
        if not (self.configure is None or callable(self.configure)):
            raise InputError(f"configure is a function of the config, not {self.configure!r}.")

    @property
    def calibrating(self) -> bool:
        return self.calibration is not None or self.calibration_cache is not None
