"""Driving a program's calibrator as TensorRT did, on a TensorRT that no longer does."""

from __future__ import annotations

import contextlib
from typing import Any, Callable, Iterator

import numpy as np

from trtcompat.backends.library import Library
from trtcompat.builder.batches import read_batches
from trtcompat.builder.editor import NetworkEditor
from trtcompat.builder.int8.cache import read_cache, write_cache
from trtcompat.builder.int8.calibration import measure, tensors_to_measure
from trtcompat.builder.int8.calibrators import CheckedCalibrator
from trtcompat.builder.int8.conversion import require_a_scale
from trtcompat.builder.int8.sites import Sites
from trtcompat.builder.io_types import dequantize_inputs
from trtcompat.builder.tensor_probe import Probe, probing
from trtcompat.builder.translation import Translation
from trtcompat.cuda import find_provider
from trtcompat.dtypes import Array, DType
from trtcompat.errors import BuildError, ExecutionError


def ask_calibrator(
    library: Library,
    builder: Any,
    network: Any,
    translation: Translation,
    calibrator: CheckedCalibrator,
    make_config: Callable[[], Any],
) -> dict[str, float]:
    """The translation's scales, and for other tensors those of the cache or else the batches."""
    known = translation.scales
    with NetworkEditor(library, network) as editor:
        dequantize_inputs(editor, {**{editor.own(t).name: 1.0 for t in editor.inputs()}, **known})
        sites = Sites(editor)
        cache = calibrator.read_cache()
        if cache is not None:
            scales = read_cache(cache)
        else:
            outputs = [
                t
                for t in editor.outputs()
                if _asked_type(translation, editor.own(t).name) == "INT8"
            ]
            names = tensors_to_measure(editor, outputs)
            with probing(library, builder, network, make_config(), names) as probe:
                batches = _batches(calibrator, probe, translation)
                feeds = read_batches(batches, probe.inputs, probe.profiles)
                scales = measure(probe.run, feeds, names, calibrator.method)
        require_a_scale(sites, {**scales, **known})
    if cache is None:
        calibrator.write_cache(write_cache(scales, calibrator.method))
    return {**scales, **known}


def _asked_type(translation: Translation, name: str) -> str:
    return getattr(translation.io_types.get(name), "name", "")


def _batches(
    calibrator: CheckedCalibrator, probe: Probe, translation: Translation
) -> Iterator[dict[str, Array]]:
    names, count = [spec.name for spec in probe.inputs], 0
    while addresses := calibrator.get_batch(names):
        batch = {}
        for (name, dtype, shape), address in zip(probe.inputs, addresses):
            sizes = probe.profiles[0][name][1] if -1 in shape else shape
            given = _given_type(name, dtype, translation)
            values = _download(name, address, np.empty(sizes, given))
            if given.kind == "f" and dtype.kind in "iu":
                step = translation.scales.get(name) if dtype == np.int8 else None
                values = _as_bytes(name, values, dtype, step)
            batch[name] = values
        yield batch
        count += 1
    if not count:
        raise BuildError(
            "The calibrator gave neither a cache nor a batch. Check that it finds its data, and "
            "that an earlier build has not used its batches up."
        )


def _given_type(name: str, dtype: DType, translation: Translation) -> DType:
    """TensorRT read all data as FP32, whatever the input's type, but for indices and masks."""
    if dtype == np.int64 and (translation.int32_io or _asked_type(translation, name) == "INT32"):
        return np.dtype(np.int32)
    return dtype if dtype.name in ("bool", "int32", "int64") else np.dtype(np.float32)


def _as_bytes(name: str, values: Array, dtype: DType, step: float | None) -> Array:
    limits = np.iinfo(dtype)
    rounded: Array = np.clip(np.rint(values / (step or 1)), limits.min, limits.max).astype(dtype)
    if step is None and not np.array_equal(rounded, values):
        otherwise = ", or give that input a dynamic range" if dtype == np.int8 else ""
        raise BuildError(
            f"The input {name!r} is {dtype.name}, and its calibration data is something else. Give "
            f"whole numbers from {limits.min} to {limits.max} as float32{otherwise}."
        )
    return rounded


def _download(name: str, address: int, array: Array) -> Array:
    """Fill the array from the program's device memory, which may be in a context of its own."""
    provider = find_provider()
    if provider.driver is not None:
        with provider.context.active():
            device = provider.driver.device_of(address)
        if device is None:
            raise BuildError(
                f"The calibrator's get_batch gave {address:#x}, which is no device memory. Return "
                "the address of an allocation that outlives the call."
            )
        provider = find_provider(device=device)
    with provider.context.active(), contextlib.closing(provider.create_stream()) as stream:
        # The program's own upload may still be under way.
        if provider.driver is None or not provider.driver.wait_if_foreign(address):
            provider.synchronize()
        try:
            stream.download(array.ctypes.data, address, array.nbytes)
            stream.synchronize()
        except ExecutionError as error:
            raise BuildError(
                f"The calibrator's batch for {name!r} cannot be read as {array.dtype.name} of "
                f"shape {array.shape}. Check that its buffer holds {array.nbytes} bytes. {error}"
            ) from error
    return array
