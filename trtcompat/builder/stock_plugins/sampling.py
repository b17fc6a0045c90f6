"""The stock plugins that sample an image."""

from __future__ import annotations

import functools
import itertools
from typing import Sequence

import numpy as np

from trtcompat.builder.stock_plugins.ops import FLOAT, INT64, Value


def resize_nearest(x: Value, *, scale: float) -> Value:
    for axis in (2, 3):
        places = x.ops.count_to((x.length(axis).cast(FLOAT) * scale).cast(INT64))
        x = x.take((places.cast(FLOAT) / scale).cast(INT64), axis)
    return x


def crop_and_resize(image: Value, boxes: Value, *, crop_width: int, crop_height: int) -> Value:
    """Bilinear, and 0 outside the image. A box is (y1, x1, y2, x2), from 0 to 1."""
    boxes, pixels = boxes.reshape(0, -1, 4), image.reshape(0, 0, -1)
    rows = _across_box(boxes, 0, crop_height, image.length(2))
    columns = _across_box(boxes, 1, crop_width, image.length(3))
    corners = []
    for (row, row_weight), (column, column_weight) in itertools.product(rows, columns):
        places = row.reshape(0, 0, -1, 1) * image.length(3) + column.reshape(0, 0, 1, -1)
        weights = row_weight.reshape(0, 0, -1, 1) * column_weight.reshape(0, 0, 1, -1)
        places = places.reshape(0, 1, -1)
        places = places.expand(image.length(0), image.length(1), places.length(2))
        corners.append(pixels.take_along(places, 2) * weights.reshape(0, 1, -1))
    crops = sum(corners[1:], corners[0])
    return crops.reshape(0, 0, -1, crop_height, crop_width).transpose(0, 2, 1, 3, 4)


def _across_box(boxes: Value, axis: int, count: int, length: Value) -> list[tuple[Value, Value]]:
    last = (length - 1).cast(FLOAT).reshape(1, 1, 1)
    start, end = boxes.take([axis], 2), boxes.take([axis + 2], 2)
    if count > 1:
        places = start * last + (end - start) * last / (count - 1) * np.arange(count)
    else:
        places = (start + end) * 0.5 * last
    return _neighbours(boxes.ops.where((places < 0) | (places > last), -2, places), last)


def roi_align(
    image: Value,
    regions: Value,
    images: Value,
    *,
    output_height: int = 1,
    output_width: int = 1,
    sampling_ratio: int = 0,
    mode: int = 1,
    coordinate_transformation_mode: int = 1,
    spatial_scale: float = 1.0,
) -> Value:
    """`mode` is 1 for the mean of a bin's samples, and 0 for the largest of their four terms."""
    ops, bins = image.ops, np.array([output_width, output_height])
    sampling_ratio = max(sampling_ratio, 0)
    corners = regions * spatial_scale - (0.5 if coordinate_transformation_mode else 0)
    starts = corners.take([0, 1], 1)
    sides = corners.take([2, 3], 1) - starts
    sides = (sides if coordinate_transformation_mode else sides.at_least(1)) / bins
    grid = sides * 0 + sampling_ratio if sampling_ratio else (sides * -1).apply("Floor") * -1
    samples = grid.take([0], 1).at_least(0) * grid.take([1], 1).at_least(0)
    samples = ops.where(samples < 2**24, samples, 0)  # FP32 counts no further, and would never end
    grid, channels = grid.at_least(1), image.length(1)
    pixels = image.transpose(0, 2, 3, 1).reshape(-1, channels)
    first_rows = images.cast(INT64).reshape(-1, 1, 1) * image.length(2).reshape(1, 1, 1)
    width = image.length(3).reshape(1, 1, 1)

    def add_sample(state: Sequence[Value]) -> tuple[Value, Sequence[Value]]:
        """One more of each bin. The result is by region, row, column and channel."""
        number, result = state
        row = (number / grid.take([0], 1)).apply("Floor")
        within = (ops.concat([number - row * grid.take([0], 1), row], 1) + 0.5) / grid
        columns, rows = (
            _clamped_neighbours(
                starts.take([axis], 1)
                + (within.take([axis], 1) + np.arange(bins[axis])) * sides.take([axis], 1),
                (image.length(3 - axis) - 1).cast(FLOAT).reshape(1, 1),
            )
            for axis in (0, 1)
        )
        terms = [
            pixels.take((first_rows + y.reshape(0, -1, 1)) * width + x.reshape(0, 1, -1), 0)
            * (y_weight.reshape(0, -1, 1, 1) * x_weight.reshape(0, 1, -1, 1))
            for (y, y_weight), (x, x_weight) in itertools.product(rows, columns)
        ]
        if mode:
            updated = result + sum(terms[1:], terms[0]) / samples.reshape(0, 1, 1, 1)
        else:
            largest = functools.reduce(Value.at_least, terms)
            updated = ops.where(number.reshape(1, 1, 1, 1) > 0, result.at_least(largest), largest)
        result = ops.where((number < samples).reshape(0, 1, 1, 1), updated, result)
        return (number + 1 < samples).any(0).reshape(), (number + 1, result)

    shape = (regions.length(0), output_height, output_width, channels)
    zero = ops.constant(np.zeros((1, 1), FLOAT))
    state: Sequence[Value] = (zero, zero.reshape(1, 1, 1, 1).expand(*shape))
    for _ in range(sampling_ratio**2):
        _, state = add_sample(state)
    if not sampling_ratio:  # then a larger region has more samples
        state = ops.repeat(add_sample, state)
    return state[1].reshape(*shape).transpose(0, 3, 1, 2)


def _clamped_neighbours(places: Value, last: Value) -> list[tuple[Value, Value]]:
    """A place up to one pixel outside counts as on the border."""
    outside = (places < -1) | (places > last + 1)
    return _neighbours(places.ops.where(outside, -2, places.at_least(0).at_most(last)), last)


def deformable_attention(
    values: Value, sizes: Value, starts: Value, locations: Value, weights: Value
) -> Value:
    """`values` is by image, pixel of any level, head and channel. `weights` is by image, query,
    head, level and point, and `locations` gives each an x and a y from 0 to 1."""
    ops, heads = values.ops, values.length(2)
    height, width, starts = (
        numbers.cast(INT64).reshape(1, 1, 1, -1, 1)
        for numbers in (sizes.take([0], 1), sizes.take([1], 1), starts)
    )
    starts += (ops.count_to(values.length(0)) * values.length(1)).reshape(-1, 1, 1, 1, 1)
    head = ops.count_to(heads).reshape(1, 1, -1, 1, 1)
    x, y = (locations.take([axis], 5).reshape(0, 0, 0, 0, 0) for axis in (0, 1))
    rows, columns = (
        _neighbours(place * length - 0.5, length - 1)
        for place, length in ((y, height.cast(FLOAT)), (x, width.cast(FLOAT)))
    )
    corners = []
    for (row, row_weight), (column, column_weight) in itertools.product(rows, columns):
        places = ((starts + row * width + column) * heads + head).reshape(0, 0, 0, -1)
        sampled = values.reshape(-1, values.length(3)).take(places, 0)
        corners.append(sampled * (weights * row_weight * column_weight).reshape(0, 0, 0, -1, 1))
    return sum(corners[1:], corners[0]).reduce("Sum", 3).reshape(0, 0, 0, -1)


def _neighbours(places: Value, last: Value) -> list[tuple[Value, Value]]:
    """The pixels before and after each place on one axis, with weights that are 0 outside."""
    before = places.apply("Floor")
    return [
        (
            pixel.at_least(0).at_most(last).cast(INT64),
            places.ops.where((pixel < 0) | (pixel > last), 0, weight),
        )
        for pixel, weight in ((before, before + 1 - places), (before + 1, places - before))
    ]
