"""Checking optimization profiles against a network, and adding them to a builder config."""

from __future__ import annotations

import math
import operator
from typing import Any, Mapping, NamedTuple, Sequence, Union

from trtcompat.backends.library import Library
from trtcompat.backends.log import quote
from trtcompat.backends.protocol import Range, Shape
from trtcompat.builder.editor import has_layer
from trtcompat.errors import InputError

Profile = Mapping[str, Any]
"""For each input (min, opt, max), or one shape for all three. Shape tensors take values."""
Profiles = Union[Profile, Sequence[Profile]]


class _Input(NamedTuple):
    name: str
    shape: Shape
    holds_shape: bool

    @property
    def needs_range(self) -> bool:
        return self.holds_shape or -1 in self.shape

    def __str__(self) -> str:
        kind = "a shape tensor, so its range is one of values; " if self.holds_shape else ""
        return f"{self.name!r} ({kind}shape {self.shape})"

    def example(self) -> tuple[Shape, ...]:
        shape = (-1,) * abs(math.prod(self.shape)) if self.holds_shape else self.shape
        return tuple(tuple(size if n == -1 else n for n in shape) for size in (1, 4, 8))


def add_profiles(
    library: Library, builder: Any, network: Any, config: Any, given: Any
) -> list[dict[str, Range]]:
    """Returns them as they were added: for each input, its (min, opt, max)."""
    inputs = _read_inputs(library, network)
    profiles = _as_list(given)
    if not profiles:
        _require_ranges("The model is dynamic and there is no profile", {}, inputs)
        # For data-dependent shapes TensorRT 8.5 needs a profile, even if every input is static.
        if has_layer(library, network, "NON_ZERO", "NMS"):
            profiles = [{name: tensor.shape for name, tensor in inputs.items() if tensor.shape}]
    added = []
    for index, profile in enumerate(profiles):
        ranges = _checked(f"Profile {index}", profile, inputs)
        native = library.unpatched(builder).create_optimization_profile()
        unpatched = library.unpatched(native)
        with library.log.capture() as errors:
            for tensor, bounds in ranges.items():
                setter = unpatched.set_shape_input if tensor.holds_shape else unpatched.set_shape
                setter(tensor.name, *bounds)
            if library.unpatched(config).add_optimization_profile(native) < 0:
                raise InputError(f"{library} refuses profile {index}.{quote(*errors)}")
        added.append(
            {tensor.name: (low, best, high) for tensor, (low, best, high) in ranges.items()}
        )
    return added


def _read_inputs(library: Library, network: Any) -> dict[str, _Input]:
    unpatched = library.unpatched(network)
    tensors = [
        library.unpatched(unpatched.get_input(index)) for index in range(unpatched.num_inputs)
    ]
    return {t.name: _Input(t.name, tuple(t.shape), t.is_shape_tensor) for t in tensors}


def _as_list(given: Any) -> list[Profile]:
    if given is None:
        return []
    profiles = list(given) if isinstance(given, (list, tuple)) else [given]
    if not all(isinstance(profile, Mapping) for profile in profiles):
        raise InputError(
            f"profiles must be a list of dicts, each from input name to (min, opt, max), such as "
            f"[{{'x': ((1, 3), (4, 3), (8, 3))}}]; got {given!r}."
        )
    return profiles


def _require_ranges(subject: str, profile: Profile, inputs: dict[str, _Input]) -> None:
    missing = [t for t in inputs.values() if t.needs_range and t.name not in profile]
    if missing:
        example = {tensor.name: tensor.example() for tensor in missing}
        raise InputError(
            f"{subject} for {', '.join(map(str, missing))}. Give the smallest, the usual and the "
            f"largest size, as in profiles=[{example!r}], or with the build command's --profile."
        )


def _checked(label: str, profile: Profile, inputs: dict[str, _Input]) -> dict[_Input, list[Shape]]:
    unknown = [name for name in profile if name not in inputs]
    if unknown:
        raise InputError(f"{label} names {unknown}, but the model's inputs are {list(inputs)}.")
    _require_ranges(f"{label} has no range", profile, inputs)
    ranges = {}
    for name, given in profile.items():
        tensor = inputs[name]
        try:
            ranges[tensor] = _bounds(given, tensor)
            _check_bounds(ranges[tensor], tensor)
        except ValueError as problem:
            raise InputError(
                f"{label} gives {given!r} for {tensor}, but {problem}. A valid (min, opt, max) is "
                f"{tensor.example()}."
            ) from None
    return ranges


def _bounds(given: Any, tensor: _Input) -> list[Shape]:
    try:
        entries = list(given)
        if any(hasattr(entry, "__len__") for entry in entries):
            bounds = entries
        elif tensor.holds_shape and not tensor.shape and len(entries) == 3:
            bounds = [[value] for value in entries]
        else:
            bounds = [entries] * 3
        return [tuple(map(operator.index, bound)) for bound in bounds]
    except TypeError:
        raise ValueError("shapes are sequences of integers") from None


def _check_bounds(bounds: list[Shape], tensor: _Input) -> None:
    if len(bounds) != 3:
        raise ValueError(f"that is {len(bounds)} shapes, not three")
    length = len(tensor.example()[0])
    if any(len(bound) != length for bound in bounds):
        raise ValueError(f"each of min, opt and max needs {length} numbers")
    for axis, (low, usual, high) in enumerate(zip(*bounds)):
        if not low <= usual <= high:
            raise ValueError(f"min <= opt <= max does not hold at index {axis}")
        if max(-low, high) >= 2**31:
            raise ValueError(f"the number at index {axis} is too large for TensorRT")
        if tensor.holds_shape:
            continue
        if low < 0:
            raise ValueError(f"axis {axis} needs a real size, not {low}")
        if tensor.shape[axis] != -1 and not low == high == tensor.shape[axis]:
            raise ValueError(
                f"the model fixes axis {axis} at {tensor.shape[axis]} (export it with that axis "
                "dynamic to vary it)"
            )
