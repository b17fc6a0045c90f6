"""The magnitudes that one tensor takes, and where INT8 should clip them."""

from __future__ import annotations

import math

import numpy as np

from trtcompat.dtypes import Array

_BINS = 4096
_LEVELS = 128
_BLOCK = 1 << 17  # values at a time, so that the temporary arrays stay in the CPU's cache
# On few or discrete values the divergence is noise, and would clip most of them.
_MOST_CLIPPED = 1e-3


class Histogram:
    """Grows with the values, so that one pass over the batches is enough."""

    def __init__(self) -> None:
        self.largest = 0.0
        self._limit = 0.0
        self._counts: Array = np.zeros(_BINS, np.int64)

    def add(self, values: Array) -> None:
        flat = values.reshape(-1)
        for start in range(0, flat.size, _BLOCK):
            self._add(np.abs(flat[start : start + _BLOCK], dtype=np.float32))

    def _add(self, magnitudes: Array) -> None:
        largest = float(magnitudes.max())
        if not math.isfinite(largest):  # no scale holds the infinities of an attention mask
            magnitudes[~np.isfinite(magnitudes)] = 0
            largest = float(magnitudes.max())
        if not largest:
            return
        self.largest = max(self.largest, largest)
        self._limit = self._limit or self.largest
        while self._limit < self.largest:
            merged = self._counts.reshape(-1, 2).sum(axis=1)
            self._counts = np.concatenate([merged, np.zeros_like(merged)])
            self._limit *= 2
        bins = np.multiply(magnitudes, _BINS / self._limit, dtype=np.float64).astype(np.intp)
        counts = np.bincount(np.minimum(bins, _BINS - 1), minlength=_BINS)
        counts[0] -= magnitudes.size - np.count_nonzero(magnitudes)  # zero is exact at any scale
        self._counts += counts

    def entropy_threshold(self) -> float:
        """The magnitude to clip at so that quantizing loses the least information."""
        if not self.largest:
            return 0.0
        totals = np.cumsum(self._counts)
        used = int(np.searchsorted(totals, totals[-1])) + 1
        fewest = max(_LEVELS, int(np.searchsorted(totals, totals[-1] * (1 - _MOST_CLIPPED))) + 1)
        kept = min(range(used, fewest - 1, -16), key=self._divergence, default=used)
        return min(self.largest, kept * self._limit / _BINS)

    def _divergence(self, kept: int) -> float:
        """Kullback-Leibler, from the first `kept` bins as INT8 sees them to the clipped values."""
        counts = self._counts[:kept].astype(np.float64)
        clipped = counts.copy()
        clipped[-1] += self._counts[kept:].sum()
        occupied = clipped > 0
        levels = (np.arange(kept) * _LEVELS // kept)[occupied]
        quantized = np.bincount(levels, counts[occupied])[levels] / np.bincount(levels)[levels]
        if not quantized.all():
            return math.inf
        p, q = clipped[occupied] / clipped.sum(), quantized / quantized.sum()
        return float(np.sum(p * np.log(p / q)))
