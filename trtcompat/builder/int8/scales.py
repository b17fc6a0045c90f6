"""Where the INT8 scales of `trtcompat.build` come from: a cache file, or else its batches."""

from __future__ import annotations

import logging
from pathlib import Path
from typing import Any, cast

from trtcompat.backends.library import Library
from trtcompat.builder.batches import Batches, read_batches
from trtcompat.builder.cache_files import read_cache_file, write_cache_file
from trtcompat.builder.editor import NetworkEditor
from trtcompat.builder.int8.cache import read_cache, stamp_of, stamped, write_cache
from trtcompat.builder.int8.calibration import check_method, measure, tensors_to_measure
from trtcompat.builder.int8.conversion import require_a_scale
from trtcompat.builder.int8.on_cpu import CpuProbe
from trtcompat.builder.int8.sites import Sites
from trtcompat.builder.model import OnnxModel
from trtcompat.builder.options import BuildOptions
from trtcompat.builder.profiles import add_profiles
from trtcompat.builder.tensor_probe import probing, quick_config
from trtcompat.cuda import find_provider
from trtcompat.dtypes import numpy_dtype
from trtcompat.engine import TensorSpec
from trtcompat.errors import BuildError, InputError, SetupError

_log = logging.getLogger("trtcompat")


def find_scales(
    library: Library, builder: Any, network: Any, model: OnnxModel, options: BuildOptions
) -> dict[str, float]:
    """A cache stands in for the batches only if it is known to be for this model and method."""
    batches, method = options.calibration, options.calibration_method
    cache = None if options.calibration_cache is None else Path(options.calibration_cache)
    check_method(method)
    sites = Sites(NetworkEditor(library, network))
    if not sites.products and not sites.spared:
        raise BuildError(
            f"INT8 does not apply to {model}: outside loops and branches it has no convolution or "
            "matrix product with constant weights. Build it in FP16 or FP32."
        )
    data = b"" if cache is None else read_cache_file(cache, "calibration cache")
    label = f"The calibration cache {str(cache)!r}"
    scales = read_cache(data, label) if data else {}
    digest, stamp = "" if cache is None else model.digest(), stamp_of(scales, label)
    if batches is None:
        _check_cache(model, cache, bool(data), stale=stamp is not None and stamp.model != digest)
    elif stamp == (method, digest):
        _log.warning("Using the scales in %r; delete it to calibrate again.", str(cache))
    else:
        scales = _calibrate(library, builder, network, sites, model, options)
        require_a_scale(sites, scales)
        if data and stamp is None:
            _log.warning(
                "%s does not say which weights it is for, so the batches were used and it is left "
                "as it is. Give no batches to use it, or delete it to have it written anew.",
                label,
            )
        elif cache is not None:
            written = write_cache(stamped(scales, method, digest), method)
            write_cache_file(cache, "calibration cache", written)
    require_a_scale(sites, scales)
    return scales


def _check_cache(model: OnnxModel, cache: Path | None, exists: bool, stale: bool) -> None:
    if not exists:
        absent = "" if cache is None else f" ({str(cache)!r} is missing or empty)"
        raise InputError(
            "INT8 needs typical inputs to calibrate on (calibration=batches, or --calibration), "
            f"a calibration cache{absent}, or a model that has Q/DQ nodes."
        )
    if stale:
        raise BuildError(
            f"The calibration cache {str(cache)!r} was written for another model than {model}, or "
            "for other weights. Give batches to calibrate again. If its scales still hold, as "
            "after exporting the same weights again, delete its line that starts with 'trtcompat/'."
        )


def _calibrate(
    library: Library,
    builder: Any,
    network: Any,
    sites: Sites,
    model: OnnxModel,
    options: BuildOptions,
) -> dict[str, float]:
    editor = NetworkEditor(library, network)
    names, method = tensors_to_measure(editor, sites), options.calibration_method
    batches = cast(Batches, options.calibration)
    config = quick_config(library, builder)
    ranges = add_profiles(library, builder, network, config, options.profiles)
    if _has_gpu():
        with probing(library, builder, network, config, names) as probe:
            feeds = read_batches(batches, probe.inputs, probe.profiles)
            return measure(probe.run, feeds, names, method)
    views = map(editor.unpatched, editor.inputs())
    inputs = [TensorSpec(view.name, numpy_dtype(view.dtype), tuple(view.shape)) for view in views]
    return measure(CpuProbe(model, names).run, read_batches(batches, inputs, ranges), names, method)


def _has_gpu() -> bool:
    """TensorRT-RTX builds without one."""
    try:
        find_provider()
    except SetupError:
        return False
    return True
