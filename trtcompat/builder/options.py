"""What a build may be asked for. `build`, the command and the plan cache read these fields."""

from __future__ import annotations

import numbers
import os
from dataclasses import dataclass
from typing import Any, Callable, Iterable, Sequence

from trtcompat.builder.profiles import Profiles
from trtcompat.cache.store import Place, check_place
from trtcompat.comparison import checked_tolerance
from trtcompat.errors import InputError

PRECISIONS = ("fp32", "fp16", "bf16", "int8")
HARDWARE_LEVELS = ("ampere_plus", "same_compute_capability")
_ONLY_FOR = {
    "keep_fp32": ("fp16", "bf16", "int8"),
    "calibration": ("fp16", "bf16", "int8"),
    "tolerance": ("fp16", "bf16"),
    "calibration_cache": ("int8",),
}


@dataclass
class BuildOptions:
    """
    precision: "fp32", "fp16", "bf16" or "int8". Inputs and outputs keep their types.
    profiles: for dynamic inputs, a list of {name: (min, opt, max)}.
    workspace: the most scratch memory that a layer may use, in bytes.
    timing_cache: a file that makes later builds faster; it is created or updated.
    keep_fp32: names of layers or of their outputs that stay FP32; * stands for any text.
    calibration: batches of typical inputs, each as `run` takes them. For "int8" they give the
        scales. For "fp16" and "bf16" they show which layers must stay FP32.
    tolerance: for "fp16" and "bf16" with calibration, the relative error to stay within; by
        default 0.01 and 0.04.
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
    keep_fp32: Sequence[str] = ()
    calibration: Iterable[Any] | None = None
    tolerance: float | None = None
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
        self._check_precision_options()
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

    def _check_precision_options(self) -> None:
        given = [self.keep_fp32] if isinstance(self.keep_fp32, str) else self.keep_fp32
        self.keep_fp32 = tuple(given if isinstance(given, Iterable) else [given])
        if not all(isinstance(pattern, str) for pattern in self.keep_fp32):
            raise InputError(f"keep_fp32 is a list of names, such as ['/head/*']; got {given!r}.")
        for name, precisions in _ONLY_FOR.items():
            value = getattr(self, name)
            is_given = bool(value) if name == "keep_fp32" else value is not None
            if is_given and self.precision not in precisions:
                raise InputError(
                    f"{name} is only for precision {' or '.join(map(repr, precisions))}, and this "
                    f"is {self.precision!r}."
                )
        if self.tolerance is not None:
            checked_tolerance(self.tolerance)
            if self.calibration is None:
                raise InputError("A tolerance needs data to check it on. Give calibration too.")

    @property
    def calibrating(self) -> bool:
        return self.calibration is not None or self.calibration_cache is not None
