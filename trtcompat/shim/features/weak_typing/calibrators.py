"""The base classes of INT8 calibrators. Scripts subclass them even when they never use INT8."""

from __future__ import annotations

import enum

from trtcompat import catalog
from trtcompat.builder.int8.calibrators import CalibrationAlgoType, Calibrator, MinMaxCalibrator
from trtcompat.shim.core import Shim


class QuantizationFlag(enum.IntEnum):
    CALIBRATE_BEFORE_FUSION = 0


class IInt8Calibrator(Calibrator):
    pass


class IInt8LegacyCalibrator(IInt8Calibrator):
    def get_algorithm(self) -> CalibrationAlgoType:
        return CalibrationAlgoType.LEGACY_CALIBRATION


class IInt8EntropyCalibrator(IInt8Calibrator):
    def get_algorithm(self) -> CalibrationAlgoType:
        return CalibrationAlgoType.ENTROPY_CALIBRATION


class IInt8EntropyCalibrator2(IInt8Calibrator):
    pass


class IInt8MinMaxCalibrator(IInt8Calibrator, MinMaxCalibrator):
    pass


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
