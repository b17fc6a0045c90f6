"""What the rest of the core needs from either TensorRT API. Tensors go by position in `tensors`."""

from __future__ import annotations

from typing import Any, Iterable, NamedTuple, Protocol, Tuple

from trtcompat.dtypes import Array, DType

Shape = Tuple[int, ...]
Range = Tuple[Shape, Shape, Shape]
"""Minimum, optimum and maximum."""


class Tensor(NamedTuple):
    name: str
    dtype: DType
    shape: Shape
    is_input: bool
    sets_shapes: bool
    """An input whose values, not only its shape, decide other tensors' shapes."""
    on_host: bool
    """TensorRT takes a host address for it."""
    partner: str | None = None
    """For an input that is updated in place, such as a KV cache, the output; and the reverse."""


class EngineAdapter(Protocol):
    api: str
    tensors: tuple[Tensor, ...]
    profile_count: int
    exclusive_profiles: bool
    """No two contexts may use one profile."""

    def shape_range(self, profile: int, tensor: int) -> Range: ...

    def value_range(self, profile: int, tensor: int) -> Range:
        """For an input that sets shapes. TensorRT may give only the first values, or none."""

    def format_name(self, profile: int, tensor: int) -> str: ...

    def adapt(self, context: Any) -> ContextAdapter: ...


class ContextAdapter(Protocol):
    """A method that returns False has left its reason in TensorRT's log."""

    def has_profile(self) -> bool:
        """False for a new context when another owns the first profile."""

    def select_profile(self, profile: int, stream: int) -> bool: ...

    def set_shape(self, tensor: int, shape: Shape) -> bool: ...

    def set_values(self, tensor: int, values: Array) -> bool:
        """`values` stays alive and in place until the next call of this."""

    def output_shapes(self) -> list[Shape] | None:
        """One for each output, with -1 where the data decides. None if the inputs disagree."""

    def set_address(self, tensor: int, address: int) -> bool: ...

    def set_allocator(self, tensor: int, allocator: Any) -> bool: ...

    def enqueue(self, stream: int) -> bool: ...

    def execute_profiled(self, stream: int, profiler: Any) -> bool:
        """The stream is idle on entry. The profiler stays on the context for good."""

    def close(self) -> None:
        """Destroy the context now and free its profile, even if a traceback holds the adapter."""


def as_shapes(answers: list[tuple[Tensor, Any]]) -> list[Shape] | None:
    """None if TensorRT failed, which it shows with a Dims of rank -1, or before 10 of rank 0."""
    if any(dims.__len__() != len(tensor.shape) for tensor, dims in answers):
        return None
    return [tuple(dims) for _, dims in answers]


def as_range(parts: Any) -> Range:
    low, best, high = (tuple(part) for part in parts)
    return low, best, high


def within(sizes: Iterable[int], limits: Range) -> bool:
    """On the axes that both have."""
    low, _, high = limits
    return all(least <= size <= most for size, least, most in zip(sizes, low, high))


def common_shape(shapes: Iterable[Iterable[int]]) -> Shape:
    """-1 on each axis where the shapes differ."""
    return tuple(sizes[0] if len(set(sizes)) == 1 else -1 for sizes in zip(*shapes))
