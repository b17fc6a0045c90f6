"""Is an array what it should be, give or take rounding?

An output often mixes scales: a detector's boxes are pixels, and its scores fractions. One norm
over the whole would hide the small part, so every slice along every axis is judged as well.
"""

from __future__ import annotations

import enum
import math
from typing import Iterator, NamedTuple

import numpy as np

from trtcompat.dtypes import Array, is_floating
from trtcompat.errors import InputError

DEFAULT_TOLERANCE = 1e-2
"""Suits FP16."""

# How many times the tolerance a slice may be off by, a tiny slice, and a stray slice or value.
_SLICE = 5
_GROSS = 20
_STRAY = 50
# Rounding is spread evenly, whatever a value's size. An error within this many times the median
# slice's is such noise.
_NOISE = 20
# In a deep network it has a long tail too: one token in a hundred may be this far above the median.
_TAIL = 100
# Below this, FP16 keeps hardly a digit.
_VANISHING = 1e-6
# Fewer values than this may be small by chance.
_FEW_FLOATS = 4
# A share or a median of fewer says little.
_A_SAMPLE = 16
# Larger floats are whole for lack of digits.
_LARGEST_ID = 1 << 22


class Fault(enum.Enum):
    SHAPE = "shape"
    NOT_FINITE = "NaN or infinity"
    VALUES = "values"


class Verdict(NamedTuple):
    error: float = math.nan
    """Of the whole array: the relative L2 error, or for integers the share that differ."""
    largest_difference: float = math.nan
    fault: Fault | None = None
    problem: str = ""
    """What is wrong and where. Empty if nothing is."""


def checked_tolerance(tolerance: float) -> float:
    if not isinstance(tolerance, (int, float, np.floating)) or not 0 <= tolerance < math.inf:
        raise InputError(f"The tolerance is a relative error, such as 0.01; got {tolerance!r}.")
    return float(tolerance)


def compare(actual: Array, expected: Array, tolerance: float = DEFAULT_TOLERANCE) -> Verdict:
    if actual.shape != expected.shape:
        return Verdict(fault=Fault.SHAPE, problem=f"shape {actual.shape}, not {expected.shape}")
    if not actual.size:
        return Verdict(0.0, 0.0)
    with np.errstate(invalid="ignore"):  # uninitialised memory holds signalling NaNs
        ours, theirs = (np.array(array, np.float64, ndmin=1) for array in (actual, expected))
    special = ~(np.isfinite(ours) & np.isfinite(theirs))
    unlike = special & (ours != theirs) & ~(np.isnan(ours) & np.isnan(theirs))
    if unlike.any():
        problem = f"NaN or infinity differs in {_describe(unlike, ours, theirs)}"
        return Verdict(fault=Fault.NOT_FINITE, problem=problem)
    ours[special] = theirs[special] = 0
    gaps = np.abs(ours - theirs)
    if is_floating(expected.dtype):
        error = float(_size(gaps) / (_size(theirs) or 1))
        problems = _float_problems(ours, theirs, gaps, error, tolerance)
    else:
        differing = np.atleast_1d(actual != expected)
        error = float(differing.mean())
        problems = _integer_problems(differing, ours, theirs, tolerance)
    problem = next(problems, "")
    return Verdict(error, float(gaps.max()), Fault.VALUES if problem else None, problem)


def _float_problems(
    ours: Array, theirs: Array, gaps: Array, error: float, tolerance: float
) -> Iterator[str]:
    if not gaps.any():
        return
    over = f"over the tolerance of {tolerance:g}"
    # The axis on which the fewest slices are wrong says best where the fault lies.
    found = [_wrong_slices(theirs, gaps, axis, tolerance) for axis in _axes(theirs)]
    partial = [slices for slices in found if 0 < slices.share < 1]
    if partial:
        slices = min(partial, key=lambda slices: slices.chosen.sum())
        yield f"{over} in {slices}; {_describe_value(slices.worst(gaps), ours, theirs)}"
    if error > tolerance or any(slices.share for slices in found):
        yield f"{over}; {_describe_value(gaps.argmax(), ours, theirs)}"
    if theirs.ndim > 1 and (stray := _stray_values(theirs, gaps, tolerance)).any():
        yield f"{over} in {_describe(stray, ours, theirs)}"
    yield from _id_problems(ours, theirs, gaps, tolerance)


def _stray_values(expected: Array, gaps: Array, tolerance: float) -> Array:
    """Far off for the largest slice that each is in, and for the noisiest."""
    scale = np.abs(expected).clip(_size(expected))
    for axis in _axes(expected):
        scale = np.maximum(scale, _size(expected, axis))
    stray: Array = gaps > _STRAY * tolerance * scale
    for axis in _axes(expected):
        if stray.any() and expected.size >= _A_SAMPLE * expected.shape[axis]:
            stray &= gaps > _STRAY * np.median(gaps, _others(gaps, axis), keepdims=True)
    return stray


def _id_problems(ours: Array, theirs: Array, gaps: Array, tolerance: float) -> Iterator[str]:
    """Ids and counts held as floats, alone or beside boxes: 21008 is near 21001, and wrong."""
    whole = (ours == np.rint(ours)) & (theirs == np.rint(theirs)) & (np.abs(theirs) < _LARGEST_ID)
    if not gaps[whole].any():
        return
    far = gaps > 1  # rounding may move a few by 1
    if whole.all():
        if far.mean() > tolerance:
            yield f"whole numbers differ in {_describe(far, ours, theirs)}"
        return
    for axis in _axes(theirs):
        others = _others(theirs, axis)
        ids = whole.all(others) & (np.ptp(theirs, others) > 0)
        wrong = (far.mean(others) > tolerance) | ((gaps > 0).mean(others) > max(0.5, tolerance))
        slices = _Slices(theirs.ndim, axis, ids & wrong)
        if slices.share and theirs.size >= _A_SAMPLE * len(ids):
            example = _describe_value(slices.worst(gaps), ours, theirs)
            yield f"whole numbers differ in {slices}; {example}"


def _wrong_slices(expected: Array, gaps: Array, axis: int, tolerance: float) -> _Slices:
    sizes, errors = _size(expected, axis).ravel(), _size(gaps, axis).ravel()
    unit = min(1.0, float(np.abs(expected).max()))
    live = sizes > 0 if sizes.any() else sizes == 0
    usual_error, usual_size = np.median(errors[live]), np.median(sizes[live])
    noise = max(tolerance / 10 * unit, min(_NOISE * usual_error, _SLICE * tolerance * usual_size))
    wrong = errors > np.maximum(_SLICE * tolerance * sizes, noise)
    # Noise cannot excuse a slice with a scale of its own, such as scores beside boxes.
    gross = ~wrong & (errors > _GROSS * tolerance * sizes) & (sizes > _VANISHING * unit)
    if expected.size >= _FEW_FLOATS * len(sizes):
        for index in np.flatnonzero(gross):
            wrong[index] = np.count_nonzero(np.unique(expected.take(index, axis))) >= _FEW_FLOATS
    if wrong.mean() <= 1 / _TAIL:
        wrong &= errors > np.minimum(_TAIL * usual_error, _STRAY * tolerance * sizes)
    return _Slices(expected.ndim, axis, wrong)


def _integer_problems(
    differing: Array, ours: Array, theirs: Array, tolerance: float
) -> Iterator[str]:
    if differing.mean() > tolerance:
        yield f"over the tolerance of {tolerance:g} in {_describe(differing, ours, theirs)}"
    for axis in _axes(differing):
        shares = differing.mean(axis=_others(differing, axis))
        slices = _Slices(differing.ndim, axis, shares > max(0.5, tolerance))
        if slices.share and differing.size >= _A_SAMPLE * len(shares):
            example = _describe_value(slices.worst(differing), ours, theirs)
            yield f"most values differ in {slices}; {example}"


class _Slices(NamedTuple):
    """Some of the slices along one axis."""

    rank: int
    axis: int
    chosen: Array

    @property
    def share(self) -> float:
        return float(self.chosen.mean())

    def worst(self, gaps: Array) -> np.intp:
        """The flat index of the largest gap in these slices."""
        shape = [-1 if axis == self.axis else 1 for axis in range(self.rank)]
        return np.argmax(gaps * self.chosen.reshape(shape))

    def __str__(self) -> str:
        found = np.flatnonzero(self.chosen)
        first, last = found[0], found[-1]
        index = [":"] * self.rank
        index[self.axis] = str(first) if first == last else f"{first}:{last + 1}"
        some = "" if len(found) == last - first + 1 else f"{len(found)} slices of "
        return f"{some}[{', '.join(index)}]"


def _axes(array: Array) -> list[int]:
    return [axis for axis, length in enumerate(array.shape) if length > 1]


def _others(array: Array, axis: int) -> tuple[int, ...]:
    return tuple(other for other in range(array.ndim) if other != axis)


def _size(array: Array, axis: int | None = None) -> Array:
    """The root mean square of the array, or of each slice along an axis."""
    others = None if axis is None else _others(array, axis)
    size: Array = np.sqrt(np.mean(np.square(array), axis=others, keepdims=axis is not None))
    return size


def _describe(chosen: Array, ours: Array, theirs: Array) -> str:
    example = _describe_value(chosen.argmax(), ours, theirs)
    return f"{np.count_nonzero(chosen)} of {chosen.size} values; {example}"


def _describe_value(flat_index: np.intp, ours: Array, theirs: Array) -> str:
    index = np.unravel_index(flat_index, ours.shape)
    return f"[{', '.join(map(str, index))}] is {ours[index]:.7g}, not {theirs[index]:.7g}"
