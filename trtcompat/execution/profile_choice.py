"""Which optimization profiles take a call's shapes."""

from __future__ import annotations

import math
from typing import Mapping

from trtcompat.backends.protocol import EngineAdapter, Range, Shape, within
from trtcompat.errors import InputError


class ProfileChoice:
    def __init__(self, adapter: EngineAdapter) -> None:
        self._inputs = {i: tensor for i, tensor in enumerate(adapter.tensors) if tensor.is_input}
        varying = {
            index: adapter.value_range if tensor.sets_shapes else adapter.shape_range
            for index, tensor in self._inputs.items()
            if tensor.sets_shapes or -1 in tensor.shape
        }
        self.dynamic = bool(varying)
        self.ranges: list[dict[str, Range]] = [
            {self._inputs[index].name: read(profile, index) for index, read in varying.items()}
            for profile in range(adapter.profile_count if varying else 1)
        ]
        """By profile and input: of its values if it sets shapes, else of its shape."""

    def fitting(self, shapes: Mapping[str, Shape], values: Mapping[str, Shape]) -> tuple[int, ...]:
        """The profiles that take the inputs, those tuned for the nearest sizes first."""
        for tensor in self._inputs.values():
            _check_shape(tensor.name, shapes[tensor.name], tensor.shape)
        given = {**shapes, **values}
        distances = {
            profile: sum(_distance(given[name], best) for name, (_, best, _) in ranges.items())
            for profile, ranges in enumerate(self.ranges)
            if all(within(given[name], limits) for name, limits in ranges.items())
        }
        if not distances:
            raise InputError(self._outside_every_profile(given, values))
        return tuple(sorted(distances, key=distances.__getitem__))

    def _outside_every_profile(
        self, given: Mapping[str, Shape], values: Mapping[str, Shape]
    ) -> str:
        asked = ", ".join(
            f"{name!r} {'holding' if name in values else 'of shape'} {given[name]}"
            for name in self.ranges[0]
        )
        lines = [f"No profile of the engine takes {asked}. Its ranges are:"]
        for profile, ranges in enumerate(self.ranges):
            spans = ", ".join(
                f"{name!r} {low} to {high}" for name, (low, _, high) in ranges.items()
            )
            lines.append(f"  profile {profile}: {spans}")
        lines.append("Pad or split the input, or rebuild with a profile that covers it.")
        return "\n".join(lines)


def _check_shape(name: str, shape: Shape, wanted: Shape) -> None:
    free = ", where -1 may vary" if -1 in wanted else ""
    if len(shape) != len(wanted):
        cure = "Add the batch axis: array[None]" if len(shape) + 1 == len(wanted) else "Reshape it"
        raise InputError(
            f"Input {name!r} has rank {len(shape)}, shape {shape}, but the engine takes rank "
            f"{len(wanted)}, shape {wanted}{free}. {cure}."
        )
    if any(size != limit != -1 for size, limit in zip(shape, wanted)):
        raise InputError(
            f"Input {name!r} has shape {shape}, but the engine takes {wanted}{free}. Resize or "
            "transpose it, or rebuild the engine for this shape."
        )


def _distance(sizes: Shape, best: Shape) -> float:
    return sum(abs(math.log1p(abs(a)) - math.log1p(abs(b))) for a, b in zip(sizes, best))
