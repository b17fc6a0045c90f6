"""Calibration data: checked as the inputs of `run` are, and cut to sizes that the engine takes."""

from __future__ import annotations

import contextlib
from typing import Any, Iterable, Iterator, Mapping, NamedTuple, Sequence

import numpy as np

from trtcompat.arrays.conversion import as_host_array
from trtcompat.arrays.device_view import view_on_device
from trtcompat.backends.protocol import Range
from trtcompat.cuda import current_device, find_provider
from trtcompat.dtypes import Array, is_floating
from trtcompat.engine import TensorSpec
from trtcompat.errors import InputError

Batches = Iterable[Any]
"""Each batch maps input names to arrays; for a model with one input it may be the array."""


class _Sizes(NamedTuple):
    """The lengths that an input's first axis may have."""

    least: int
    usual: int
    most: int


def read_batches(
    batches: Batches, inputs: Sequence[TensorSpec], profiles: Sequence[Mapping[str, Range]]
) -> Iterator[dict[str, Array]]:
    """Feeds on the host. Each batch is used up before the next is asked for."""
    if isinstance(batches, (Mapping, str, bytes)) or not isinstance(batches, Iterable):
        raise InputError(
            f"calibration must be an iterable of batches, such as [{{'x': array}}, ...], not a "
            f"{type(batches).__name__}."
        )
    names, label = [spec.name for spec in inputs], None
    for index, batch in enumerate(batches):
        label = f"Calibration batch {index}"
        named = batch if isinstance(batch, Mapping) else dict(zip(names, [batch]))
        if set(named) != set(names):
            raise InputError(
                f"{label} has {list(named)}, but must be a dict with the model's inputs, {names}."
            )
        subjects = {name: f"{label}, input {name!r}," for name in names}
        arrays = {spec.name: _read(named[spec.name], spec, subjects[spec.name]) for spec in inputs}
        for part in _cut(arrays, _batch_sizes(arrays, inputs, profiles)):
            yield {s.name: _converted(part[s.name], s, subjects[s.name]) for s in inputs}
    if label is None:
        raise InputError("There are no calibration batches. Give at least one typical input.")


def _read(value: Any, spec: TensorSpec, subject: str) -> Array:
    """A NumPy array is converted only after it is cut, since it may be a large file's."""
    if hasattr(value, "__cuda_array_interface__") or _is_dlpack_on_gpu(value):
        value = _downloaded(value, subject)
    array = value if isinstance(value, np.ndarray) else as_host_array(value, spec.dtype, subject)
    if array.ndim != len(spec.shape):
        raise InputError(
            f"{subject} has shape {array.shape}, but the model takes {spec.shape}. Each batch must "
            "be a whole input, batch axis included; give one array of samples as [array]."
        )
    return array


def _is_dlpack_on_gpu(value: Any) -> bool:
    return hasattr(value, "__dlpack_device__") and value.__dlpack_device__()[0] != 1


def _downloaded(value: Any, subject: str) -> Any:
    provider = find_provider(device=current_device())
    view = view_on_device(value, provider, subject)
    if view is None:
        return value
    array = np.empty(view.shape, view.dtype)
    with provider.context.active(), contextlib.closing(provider.create_stream()) as stream:
        view.wait(provider, stream)
        stream.download(array.ctypes.data, view.address, array.nbytes)
        stream.synchronize()
    return array


def _converted(array: Array, spec: TensorSpec, subject: str) -> Array:
    array = as_host_array(array, spec.dtype, subject)
    if is_floating(spec.dtype) and np.isnan(array).any():
        raise InputError(f"{subject} holds NaN. Check how the batches are preprocessed.")
    return array


def _batch_sizes(
    arrays: dict[str, Array], inputs: Sequence[TensorSpec], profiles: Sequence[Mapping[str, Range]]
) -> dict[str, _Sizes]:
    """For the inputs that must be cut or filled up. Empty if that is needless, or cannot help."""
    options = []
    for profile in profiles or [{}]:
        sizes, fits_after_first_axis = {}, True
        for name, _, shape in inputs:
            # The range of an input of fixed shape is one of values.
            low, best, high = profile[name] if -1 in shape else (shape,) * 3
            axes = list(zip(low, arrays[name].shape, high))
            fits_after_first_axis &= all(least <= n <= most for least, n, most in axes[1:])
            if axes and (-1 in shape or name not in profile):
                sizes[name] = _Sizes(low[0], max(best[0], 1), high[0])
        if not fits_after_first_axis:
            continue
        misfits = {
            len(arrays[n]) for n, s in sizes.items() if not s.least <= len(arrays[n]) <= s.most
        }
        if not misfits:
            return {}
        if len(misfits) == 1 and 0 not in misfits:
            options.append(
                {
                    name: size
                    for name, size in sizes.items()
                    if len(arrays[name]) in misfits
                    and not size.least == size.most == len(arrays[name])
                }
            )
    return options[0] if options else {}


def _cut(arrays: dict[str, Array], sizes: dict[str, _Sizes]) -> Iterator[dict[str, Array]]:
    """A last part that is too short is filled up with the first samples."""
    if not sizes:
        yield arrays
        return
    count = len(arrays[next(iter(sizes))])
    least, step = max(s.least for s in sizes.values()), min(s.usual for s in sizes.values())
    for start in range(0, count, step):
        samples = np.arange(start, max(min(start + step, count), start + least)) % count
        yield {name: array[samples] if name in sizes else array for name, array in arrays.items()}
