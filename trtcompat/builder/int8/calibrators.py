"""The calibrator classes of TensorRT 5 to 10, as plain Python."""

from __future__ import annotations

import enum
from typing import Any, Callable

from trtcompat.errors import BuildError


class CalibrationAlgoType(enum.IntEnum):
    """What `Calibrator.get_algorithm` may return."""

    LEGACY_CALIBRATION = 0
    ENTROPY_CALIBRATION = 1
    ENTROPY_CALIBRATION_2 = 2
    MINMAX_CALIBRATION = 3


class Calibrator:
    """Feeds INT8 calibration with batches on the GPU, and keeps its result.

    Subclass it as you would `trt.IInt8EntropyCalibrator2`.
    """

    def get_algorithm(self) -> CalibrationAlgoType:
        return CalibrationAlgoType.ENTROPY_CALIBRATION_2

    def get_batch_size(self) -> int:
        """Matters only with implicit batch."""
        return 1

    def get_batch(self, names: list[str]) -> list[int] | None:
        """Return the device address of each named input, or None after the last batch."""
        return None

    def read_calibration_cache(self) -> Any:
        """Return the cache of an earlier calibration, or None to calibrate."""
        return None

    def write_calibration_cache(self, cache: memoryview) -> None:
        """Keep the result of a calibration."""


class MinMaxCalibrator(Calibrator):
    """A `Calibrator` that clips nothing, like `trt.IInt8MinMaxCalibrator`."""

    def get_algorithm(self) -> CalibrationAlgoType:
        return CalibrationAlgoType.MINMAX_CALIBRATION


class CheckedCalibrator:
    """A program's calibrator, whose failures end the build. TensorRT took them for the end."""

    def __init__(self, calibrator: Any, notify: Callable[[str], None]) -> None:
        self._calibrator = calibrator
        self._notify = notify

    @property
    def method(self) -> str:
        algorithm = getattr(self._call("get_algorithm"), "name", "")
        return "minmax" if algorithm == "MINMAX_CALIBRATION" else "entropy"

    @property
    def batch_size(self) -> int:
        return int(self._call("get_batch_size"))

    def read_cache(self) -> Any:
        """None if there is none."""
        cache = self._call("read_calibration_cache", nothing=FileNotFoundError)
        return cache if cache is not None and len(cache) else None

    def get_batch(self, names: list[str]) -> list[int]:
        """A device address for each name; none after the last batch."""
        given = self._call("get_batch", list(names), nothing=StopIteration)
        try:
            addresses = [] if given is None else [int(address) for address in given]
        except (TypeError, ValueError) as error:
            raise BuildError(
                f"The calibrator's get_batch gave a {type(given).__name__} that is no list of "
                f"device addresses: {error}. Return [int(buffer), ...], or None at the end."
            ) from error
        if 0 < len(addresses) < len(names):
            raise BuildError(
                f"The calibrator's get_batch gave {len(addresses)} addresses for the inputs "
                f"{names}. Return one for each."
            )
        return addresses

    def write_cache(self, cache: Any) -> None:
        """A failure only warns, since a cache is not worth losing the build for."""
        try:
            self._calibrator.write_calibration_cache(memoryview(cache))
        except Exception as error:
            self._notify(f"The calibrator's write_calibration_cache raised {error!r}.")

    def _call(self, method: str, *args: Any, nothing: type[Exception] | tuple[()] = ()) -> Any:
        try:
            return getattr(self._calibrator, method)(*args)
        except nothing:
            return None
        except Exception as error:
            raise BuildError(
                f"The calibrator's {method} raised {error!r}, so no cache was written. Fix that, "
                "or return None if it means that there is no more data."
            ) from error
