"""Where a build's INT8 scales come from: a cache file, or else calibration."""

from __future__ import annotations

import logging
from pathlib import Path

from trtcompat.builder.cache_files import read_cache_file, write_cache_file
from trtcompat.builder.int8.cache import read_cache, write_cache
from trtcompat.builder.int8.in_onnx.calibration import Batches, calibrate
from trtcompat.builder.model import OnnxModel
from trtcompat.errors import InputError

_log = logging.getLogger("trtcompat")


def find_scales(
    model: OnnxModel, batches: Batches | None, cache: Path | None, method: str
) -> dict[str, float]:
    """As in TensorRT, an existing cache wins over the batches, and a missing one is written."""
    cached = b"" if cache is None else read_cache_file(cache, "calibration cache")
    if cached:
        if batches is not None:
            _log.warning("Using the scales in %r; delete it to calibrate again.", str(cache))
        return read_cache(cached, f"The calibration cache {str(cache)!r}")
    if batches is None:
        absent = "" if cache is None else f" ({str(cache)!r} is missing or empty)"
        raise InputError(
            "INT8 needs typical inputs to calibrate on (calibration=batches, or --calibration), "
            f"a calibration cache{absent}, or a model that has Q/DQ nodes."
        )
    scales = calibrate(model, batches, method)
    if cache is not None:
        write_cache_file(cache, "calibration cache", write_cache(scales, method))
    return scales
