"""The two 16-bit types, and which constants each can hold."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from trtcompat.dtypes import Array


class HalfFormat(NamedTuple):
    name: str
    member: str
    """Of `trt.DataType`."""
    smallest: float
    """That keeps all its digits."""
    largest: float
    tolerance: float
    """The relative error that a whole network's output may be expected to stay within."""

    def bits(self, array: Array) -> Array:
        """The nearest values, as TensorRT stores them."""
        if self.member == "HALF":
            with np.errstate(over="ignore"):
                return array.astype(np.float16).view(np.uint16)
        wide = np.asarray(array, np.float32).view(np.uint32)
        nearest: Array = ((wide + (wide >> 16 & 1) + 0x7FFF) >> 16).astype(np.uint16)
        return nearest

    def rounded(self, array: Array) -> Array:
        bits = self.bits(array)
        if self.member == "HALF":
            return bits.view(np.float16).astype(np.float32)
        return (bits.astype(np.uint32) << 16).view(np.float32)

    def in_range(self, array: Array, may_vanish: bool = False) -> bool:
        """Whether no value overflows, and the array as a whole (an epsilon) keeps its digits."""
        peak = finite_peak(array)
        return peak <= self.largest and (peak >= self.smallest or peak == 0 or may_vanish)

    def keeps_meaning(self, array: Array) -> bool:
        """Whether whole numbers stay exact, and a bound such as 1 - 1e-7 stays off 1."""
        if array.size == 1:
            value, rounded = array.item(), self.rounded(array).item()
            return bool(value == rounded or (value % 1 and rounded % 1))
        # The first few values settle it for learned weights, which may be gigabytes.
        samples = (array.flat[:64], array)
        whole = all(np.array_equal(sample, np.rint(sample)) for sample in samples)
        return not whole or np.array_equal(array, self.rounded(array))


FP16 = HalfFormat("FP16", "HALF", 2.0**-14, 65504.0, 1e-2)
BF16 = HalfFormat("BF16", "BF16", 2.0**-126, 2.0**128 - 2.0**120, 4e-2)


def finite_peak(array: Array) -> float:
    peak = float(max(array.max(initial=0), -array.min(initial=0)))
    return peak if np.isfinite(peak) else finite_peak(array[np.isfinite(array)])
