"""Measuring the range of each tensor that INT8 needs a scale for."""

from __future__ import annotations

import collections
from typing import Any, Callable, Iterable, Mapping

import numpy as np

from trtcompat.builder.editor import NetworkEditor
from trtcompat.builder.int8.histogram import Histogram
from trtcompat.builder.int8.qdq import INT8_MAX
from trtcompat.builder.int8.sites import Sites
from trtcompat.dtypes import Array
from trtcompat.errors import InputError

METHODS = ("entropy", "minmax")

Runner = Callable[[Mapping[str, Array]], Mapping[Any, Array]]
"""From feeds to the values of some tensors."""


def check_method(method: str) -> None:
    if method not in METHODS:
        raise InputError(f"Unknown calibration method {method!r}. Choose {' or '.join(METHODS)}.")


def tensors_to_measure(
    editor: NetworkEditor, sites: Sites, more: Iterable[Any] = ()
) -> dict[Any, list[str]]:
    """The inputs, these tensors and all that may be quantized, each with the names of its scale."""
    reads = [product.data for product in sites.products] + sites.shortcuts(sites.products)
    tensors = [*editor.inputs(), *(read.tensor for read in reads), *more]
    return {tensor: sites.names(tensor) for tensor in tensors}


def measure(
    run: Runner, feeds: Iterable[Mapping[str, Array]], names: Mapping[Any, list[str]], method: str
) -> dict[str, float]:
    """The scales, by name. Only a histogram of each tensor outlives a batch."""
    histograms: dict[Any, Histogram] = collections.defaultdict(Histogram)
    for feed in feeds:
        for tensor, values in run(feed).items():
            histograms[tensor].add(values)
    scales = {}
    for tensor, histogram in histograms.items():
        threshold = histogram.entropy_threshold() if method == "entropy" else histogram.largest
        # Rounded as a cache holds them, so that building from the cache gives the same engine.
        scales.update(dict.fromkeys(names[tensor], float(np.float32(threshold / INT8_MAX))))
    return scales
