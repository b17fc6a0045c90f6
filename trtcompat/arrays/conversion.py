"""Turning host data into an array of an input's type, where no value changes its meaning."""

from __future__ import annotations

from typing import Any

import numpy as np

from trtcompat.dtypes import Array, DType, is_floating
from trtcompat.errors import InputError


def as_host_array(value: Any, dtype: DType, subject: str) -> Array:
    """Floats convert to other floats and integers to other integers, if they fit."""
    try:
        array = np.asarray(value)
    except (TypeError, ValueError, RuntimeError) as error:
        raise InputError(f"{subject} cannot be read as an array: {error}") from error
    if array.dtype == dtype:
        return array
    # A list such as [1, 2] or [] has no type of its own that could be a mistake.
    untyped = isinstance(value, (list, tuple, int))
    if untyped and array.size == 0:
        return array.astype(dtype)
    if is_floating(dtype) and (is_floating(array.dtype) or (untyped and array.dtype.kind == "i")):
        return _as_float(array, dtype, subject)
    if dtype.kind in "iu" and array.dtype.kind in "iu":
        return _as_integer(array, dtype, subject)
    given = type(value).__name__ if array.dtype.kind in "OUS" else array.dtype.name
    raise InputError(
        f"{subject} takes {dtype.name}, but got {given}. If the conversion is what you mean, "
        f"make it yourself: array.astype({dtype.name!r})."
    )


def _as_float(array: Array, dtype: DType, subject: str) -> Array:
    with np.errstate(over="ignore", invalid="ignore"):
        try:
            converted = array.astype(dtype)
        except TypeError:  # ml_dtypes has no direct cast between some of its types
            converted = array.astype(np.float32).astype(dtype)
        finite = np.isfinite(converted)
        if not finite.all():
            lost = array[~finite & np.isfinite(array)]
            if lost.size:
                raise _out_of_range(subject, lost.flat[0], dtype)
    return converted


def _as_integer(array: Array, dtype: DType, subject: str) -> Array:
    if array.size and not np.can_cast(array.dtype, dtype):
        limits = np.iinfo(dtype)
        for extreme in (int(array.min()), int(array.max())):
            if not limits.min <= extreme <= limits.max:
                raise _out_of_range(subject, extreme, dtype)
    return array.astype(dtype)


def _out_of_range(subject: str, value: object, dtype: DType) -> InputError:
    return InputError(
        f"{subject} takes {dtype.name}, which cannot hold its value {value}. Clip or rescale the "
        "data, or build the engine with a wider type."
    )
