"""The base classes of INT8 calibrators. Scripts subclass them even when they never use INT8."""

from __future__ import annotations

import enum
from typing import Any

from trtcompat import catalog
from trtcompat.shim.core import Shim


class CalibrationAlgoType(enum.IntEnum):
    LEGACY_CALIBRATION = 0
    ENTROPY_CALIBRATION = 1
    ENTROPY_CALIBRATION_2 = 2
    MINMAX_CALIBRATION = 3


class QuantizationFlag(enum.IntEnum):
    CALIBRATE_BEFORE_FUSION = 0


class IInt8Calibrator:
    """Feeds calibration with batches on the device, and keeps its result."""

    _algorithm = CalibrationAlgoType.ENTROPY_CALIBRATION_2

    def get_algorithm(self) -> CalibrationAlgoType:
        return self._algorithm

    def get_batch_size(self) -> int:
        return 1

    def get_batch(self, names: list[str]) -> list[int] | None:
        """Return the device address of each named input, or None after the last batch."""
        return None

    def read_calibration_cache(self) -> Any:
        """Return the cache of an earlier calibration, or None to calibrate."""
        return None

    def write_calibration_cache(self, cache: memoryview) -> None:
        """Keep the result of a calibration."""


class IInt8LegacyCalibrator(IInt8Calibrator):
    _algorithm = CalibrationAlgoType.LEGACY_CALIBRATION


class IInt8EntropyCalibrator(IInt8Calibrator):
    _algorithm = CalibrationAlgoType.ENTROPY_CALIBRATION


class IInt8EntropyCalibrator2(IInt8Calibrator):
    _algorithm = CalibrationAlgoType.ENTROPY_CALIBRATION_2


class IInt8MinMaxCalibrator(IInt8Calibrator):
    _algorithm = CalibrationAlgoType.MINMAX_CALIBRATION


def apply(shim: Shim) -> None:
    for cls in (
        CalibrationAlgoType,
        QuantizationFlag,
        IInt8Calibrator,
        IInt8LegacyCalibrator,
        IInt8EntropyCalibrator,
        IInt8EntropyCalibrator2,
        IInt8MinMaxCalibrator,
    ):
        shim.restore(catalog.MODULE, cls.__name__, cls)
