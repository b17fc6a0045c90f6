"""Greedy non-maximum suppression in fixed shapes, since TensorRT-RTX has no NMS layer.

A loop takes the candidates in blocks, best first, until enough are kept or none is left. One block
does for most pictures. Sorting all scores at once would take tens of milliseconds.
"""

from __future__ import annotations

from typing import Callable, NamedTuple, Sequence

import numpy as np

from trtcompat.builder.stock_plugins.ops import FLOAT, INT64, Value

NO_SCORE = float(np.finfo(np.float32).min)
BLOCK = 256
#: How often the boxes of a block are set against each other. Each pass settles one more at least.
PASSES = 6
#: The best scores are found through the maxima of runs, and of runs of those.
RUN, LEVELS = 16, 2


class Picks(NamedTuple):
    """Matrices with a row for each image. Where nothing was found, the rest is still in range."""

    found: Value
    groups: Value
    places: Value


class Rules(NamedTuple):
    boxes: Callable[[Picks], Sequence[Value]]
    """The coordinates of some candidates, and whatever else `overlaps` compares."""
    overlaps: Callable[[Sequence[Value], Sequence[Value]], Value]
    """Whether each box of the first kind suppresses each of the second."""
    groups: int
    quota: int
    """Only this many of a group's best scores are candidates."""
    limit: int


def survivors(scores: Value, rules: Rules) -> Picks:
    """The best candidates that no better survivor overlaps, from scores by image, group and place.

    A score of `NO_SCORE` is no candidate.
    """
    ops, batch = scores.ops, scores.length(0)
    search = _Search(scores, rules)
    used, count, kept = (
        ops.constant(np.zeros((1, 1), FLOAT)).expand(batch, length)
        for length in (rules.groups, 1, rules.limit)
    )
    *_, count, kept = ops.repeat(search.take_block, (search.padded, used, count, kept.cast(INT64)))
    # ONNX's shape inference does not see through a loop.
    return search.picks(search.slots < count.reshape(batch, 1), kept.reshape(batch, rules.limit))


class _Search:
    def __init__(self, scores: Value, rules: Rules) -> None:
        self._ops = ops = scores.ops
        self._rules = rules
        self._length = scores.length(2)
        span = RUN**LEVELS  # whole runs, and enough of them to fill a block
        self._width = (self._length / span + 1).at_least(-(-BLOCK // rules.groups)) * span
        filler = ops.constant(np.full((1, 1, 1), NO_SCORE, FLOAT))
        filler = filler.expand(scores.length(0), rules.groups, self._width - self._length)
        self.padded = ops.concat([scores, filler], 2).reshape(0, -1)
        self.slots = self._numbers(rules.limit).reshape(1, -1)
        self._positions = self._numbers(BLOCK).reshape(1, -1)
        self._earlier = self._positions.reshape(1, -1, 1) < self._positions.reshape(1, 1, -1)

    def picks(self, found: Value, columns: Value) -> Picks:
        places = (columns % self._width).at_most(self._length - 1)
        return Picks(found, columns / self._width, places)

    def take_block(self, state: Sequence[Value]) -> tuple[Value, Sequence[Value]]:
        """The state is the scores that are left, each group's use of its quota, and the result."""
        ops, rules = self._ops, self._rules
        left, used, count, kept = state
        in_quota = used.reshape(0, 0, 1) < rules.quota
        left = ops.where(in_quota, left.reshape(0, rules.groups, -1), NO_SCORE).reshape(0, -1)
        scores, columns = _best(left, LEVELS)
        block = self.picks(scores > NO_SCORE, columns)

        alike = _rows(block.groups).equals(_columns(block.groups))
        ranks = used.take_along(block.groups, 1) + _sum_of_rows(alike & self._earlier)
        candidates = block._replace(found=block.found & (ranks < rules.quota))
        alive, settled = self._settle(candidates, self.picks(self.slots < count, kept))

        taken = block.found & settled
        left = ops.apply(
            "ScatterElements", FLOAT, left, columns, ops.where(taken, NO_SCORE, scores), axis=1
        )
        groups = self._numbers(rules.groups).cast(INT64).reshape(1, 1, -1)
        used += _sum_of_rows(_rows(taken) & _rows(block.groups).equals(groups))
        count, kept = self._append(count, kept, alive & settled, columns)
        has_more = (block.found & (~settled | self._positions.equals(BLOCK - 1))).any(1)
        return (has_more & (count < rules.limit)).any(0).reshape(), (left, used, count, kept)

    def _settle(self, block: Picks, kept: Picks) -> tuple[Value, Value]:
        """Which boxes of the block survive, and for which that is certain."""
        boxes, overlaps = self._rules.boxes(block), self._rules.overlaps
        across = list(map(_columns, boxes))
        by_kept = overlaps(list(map(_rows, self._rules.boxes(kept))), across) & _rows(kept.found)
        by_block = overlaps(list(map(_rows, boxes)), across) & self._earlier
        before = alive = contending = block.found & (_sum_of_rows(by_kept) < 1)
        for _ in range(PASSES):
            before, alive = alive, contending & (_sum_of_rows(by_block & _rows(alive)) < 1)
        # A box hangs only on better ones, so all is final up to the first that still changed.
        changed = (before & ~alive) | (alive & ~before)
        first_change = self._ops.where(changed, self._positions, BLOCK).reduce("Min", 1)
        return alive, self._positions < first_change

    def _append(
        self, count: Value, kept: Value, chosen: Value, columns: Value
    ) -> tuple[Value, Value]:
        filled = count + _sum_of_rows(_rows(chosen) & self._earlier) + chosen.cast(FLOAT)
        sources = _sum_of_rows(_rows(filled) < _columns(self.slots + 1)).at_most(BLOCK - 1)
        added = columns.take_along(sources.cast(INT64), 1)
        return filled.take([BLOCK - 1], 1), self._ops.where(self.slots < count, kept, added)

    def _numbers(self, count: int) -> Value:
        return self._ops.constant(np.arange(count, dtype=FLOAT))


def _best(scores: Value, levels: int) -> tuple[Value, Value]:
    """A block of the best scores of each row, and their columns."""
    ops = scores.ops
    if not levels:
        return ops.top(scores, BLOCK)
    _, runs = _best(scores.reshape(0, -1, RUN).reduce("Max", 2).reshape(0, -1), levels - 1)
    # In their own order again, so that the first of equal scores wins.
    runs = runs.take_along(ops.top(runs.cast(FLOAT) * -1, BLOCK)[1], 1)
    columns = (_rows(runs) * RUN + np.arange(RUN)).reshape(0, -1)
    best, places = ops.top(scores.take_along(columns, 1), BLOCK)
    return best, columns.take_along(places, 1)


def _rows(vectors: Value) -> Value:
    return vectors.reshape(0, 0, 1)


def _columns(vectors: Value) -> Value:
    return vectors.reshape(0, 1, -1)


def _sum_of_rows(matrices: Value) -> Value:
    return matrices.cast(FLOAT).reduce("Sum", 1).reshape(0, -1)
