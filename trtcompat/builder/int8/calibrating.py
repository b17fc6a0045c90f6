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
from trtcompat.dtypes import Array, DType, is_floating, numpy_dtype
from trtcompat.errors import BuildError, ExecutionError


def ask_calibrator(
    library: Library,
    builder: Any,
    network: Any,
    translation: Translation,
    calibrator: CheckedCalibrator,
    make_config: Callable[[], Any],
    fp32_batches: bool,
) -> dict[str, float]:
    """The translation's scales, and for other tensors those of the cache or else the batches."""
    known = translation.scales
    with NetworkEditor(library, network) as editor:
        dequantize_inputs(
            editor, {**{editor.unpatched(t).name: 1.0 for t in editor.inputs()}, **known}
        )
        sites = Sites(editor)
        cache = calibrator.read_cache()
        if cache is not None:
            scales = read_cache(cache)
        else:
            names = tensors_to_measure(editor, sites, _int8_ends(editor, sites, translation))
            with probing(library, builder, network, make_config(), names) as probe:
                batches = _batches(calibrator, probe, translation, fp32_batches)
                feeds = read_batches(batches, probe.inputs, probe.profiles)
                scales = measure(probe.run, feeds, names, calibrator.method)
        require_a_scale(sites, {**scales, **known})
    if cache is None:
        calibrator.write_cache(write_cache(scales, calibrator.method))
    return {**scales, **known}


def _int8_ends(editor: NetworkEditor, sites: Sites, translation: Translation) -> list[Any]:
    """The values of the inputs and outputs that are INT8 in the engine."""
    reads = [read for tensor in editor.inputs() for read in sites.readers[tensor]]
    inputs = [read.layer.outputs[0] for read in reads if read.layer.kind == "DEQUANTIZE"]
    names = {name for name, dtype in translation.io_types.items() if dtype.name == "INT8"}
    return inputs + [
        tensor for tensor in editor.outputs() if editor.unpatched(tensor).name in names
    ]


def _batches(
    calibrator: CheckedCalibrator, probe: Probe, translation: Translation, fp32_batches: bool
) -> Iterator[dict[str, Array]]:
    names, count = [spec.name for spec in probe.inputs], 0
    while addresses := calibrator.get_batch(names):
        batch = {}
        for (name, dtype, shape), address in zip(probe.inputs, addresses):
            sizes = probe.profiles[0][name][1] if -1 in shape else shape
            given = _given_type(name, dtype, translation, fp32_batches)
            values = _download(name, address, np.empty(sizes, given))
            if given.kind == "f" and dtype.kind in "iu":
                step = translation.scales.get(name) if dtype == np.int8 else None
                values = _as_bytes(name, values, dtype, step)
            elif is_floating(dtype) and not is_floating(given):  # assigned to a float input
                values = values.astype(dtype)
            batch[name] = values
        yield batch
        count += 1
    if not count:
        raise BuildError(
            "The calibrator gave neither a cache nor a batch. Check that it finds its data, and "
            "that an earlier build has not used its batches up."
        )


def _given_type(name: str, declared: DType, translation: Translation, fp32_batches: bool) -> DType:
    """That of the input in the engine, but FP32 for INT8, as on TensorRT 8.5.3."""
    assigned = translation.io_types.get(name)
    dtype = declared if assigned is None else numpy_dtype(assigned)
    if dtype == np.int64 and translation.int32_io:
        return np.dtype(np.int32)
    is_index_or_mask = dtype.name in ("bool", "int32", "int64")
    is_fp32 = dtype == np.int8 or (fp32_batches and not is_index_or_mask)
    return np.dtype(np.float32) if is_fp32 else dtype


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
