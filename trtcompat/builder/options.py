"""What a build may be asked for. `build`, the command and the plan cache read these fields."""

from __future__ import annotations

import numbers
import os
from dataclasses import dataclass
from typing import Any, Iterable

from trtcompat.builder.profiles import Profiles
from trtcompat.errors import InputError

PRECISIONS = ("fp32", "fp16", "int8")


@dataclass
class BuildOptions:
    """
    precision: "fp32", "fp16" or "int8". The types of inputs and outputs stay as they are.
    profiles: for dynamic inputs, a list of {name: (min, opt, max)}.
    workspace: the most scratch memory that a layer may use, in bytes.
    timing_cache: a file that makes later builds faster; it is created or updated.
    calibration: for "int8", batches of typical inputs, each as `run` takes them.
    calibration_cache: a file of INT8 scales in TensorRT's format, to read or else to write.
    calibration_method: how scales are found from the batches.
    progress: show a progress bar; by default, on a terminal.
    """

    precision: str = "fp32"
    profiles: Profiles | None = None
    workspace: int | None = None
    timing_cache: str | os.PathLike[str] | None = None
    calibration: Iterable[Any] | None = None
    calibration_cache: str | os.PathLike[str] | None = None
    calibration_method: str = "entropy"
    progress: bool | None = None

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

    @property
    def calibrating(self) -> bool:
        return self.calibration is not None or self.calibration_cache is not None
