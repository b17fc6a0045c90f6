"""Greedy non-maximum suppression in fixed shapes, since TensorRT-RTX has no NMS layer."""

from __future__ import annotations

from typing import Callable, NamedTuple, Sequence

import numpy as np

from trtcompat.builder.stock_plugins.ops import FLOAT, Value

NO_SCORE = float(np.finfo(np.float32).min)
_LARGEST_TOP_K = 3840
LEADERS = 128

Overlaps = Callable[[Sequence[Value], Sequence[Value]], Value]
"""Whether each box of the first kind suppresses each of the second, from their coordinates."""


class Ranked(NamedTuple):
    scores: Value
    """Descending along each row, and `NO_SCORE` once the row has run out."""
    columns: Value
    """Where each came from; 0 with `NO_SCORE`."""

    @property
    def found(self) -> Value:
        return self.scores > NO_SCORE


def best(scores: Value, count: int) -> Ranked:
    """The `count` best of each row, however short the rows are and however large `count` is."""
    ops = scores.ops
    filler = ops.constant(np.array([[NO_SCORE]], FLOAT)).expand(scores.length(0), count)
    left = ops.concat([scores, filler], 1)
    parts: list[tuple[Value, Value]] = []
    for start in range(0, count, _LARGEST_TOP_K):
        if parts:  # TopK puts equal scores in the order of their columns
            score, column = (part.take([_LARGEST_TOP_K - 1], 1) for part in parts[-1])
            later = ops.count_to(left.length(1)).reshape(1, -1) > column
            left = ops.where((left < score) | (left.equals(score) & later), left, NO_SCORE)
        parts.append(ops.top(left, min(count - start, _LARGEST_TOP_K)))
    values, columns = (ops.concat(side, 1) for side in zip(*parts))
    return Ranked(values, ops.where(values > NO_SCORE, columns, 0))


def survivors(
    boxes: Sequence[Value], present: Value, count: int, limit: int, overlaps: Overlaps
) -> Value:
    """Which boxes no better survivor overlaps. It is exact for the first `limit` of each row.

    Each coordinate of `boxes` is a matrix whose rows hold `count` boxes, best first. Rather than
    one box at a time, a round settles all those among the leading undecided ones that no better
    undecided box overlaps, and drops what they overlap. A few rounds do for most pictures.
    """
    ops = present.ops
    ranks = ops.constant(np.arange(count, 0, -1, dtype=FLOAT).reshape(1, count))
    everyone = [coordinate.reshape(0, 1, count) for coordinate in boxes]

    def settle(state: Sequence[Value]) -> tuple[Value, Sequence[Value]]:
        undecided, kept = state  # each box's rank, or 0
        leading, columns = ops.top(undecided, min(count, LEADERS))
        leaders = [coordinate.take_along(columns, 1).reshape(0, 0, 1) for coordinate in boxes]
        hits = overlaps(leaders, everyone) & (leading.reshape(0, 0, 1) > ranks.reshape(1, 1, count))
        contested = hits.any(1).reshape(0, count) | (undecided < leading.reduce("Min", 1))
        won = ops.where(contested, 0, undecided)
        winners = won.take_along(columns, 1).reshape(0, 0, 1) > 0
        dropped = (hits & winners).any(1).reshape(0, count)
        undecided, kept = ops.where(dropped, 0, undecided - won), kept + won
        next_up = undecided.reduce("Max", 1)
        certain = (kept > next_up).cast(FLOAT).reduce("Sum", 1)
        return ((next_up > 0) & (certain < limit)).any(0).reshape(), (undecided, kept)

    undecided = ops.where(present, ranks, 0)
    return ops.repeat(settle, (undecided, undecided * 0))[1] > 0
