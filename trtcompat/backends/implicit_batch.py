"""Implicit-batch engines (TensorRT 9 and older), shown as if they had a dynamic first axis."""

from __future__ import annotations

from typing import Any

from trtcompat.backends.binding_indices import BindingContext, BindingEngine
from trtcompat.backends.library import Library
from trtcompat.backends.protocol import Range, Shape, Tensor


class ImplicitBatchEngine(BindingEngine):
    exclusive_profiles = False

    def _describe(self, index: int) -> Tensor:
        tensor = super()._describe(index)
        return tensor._replace(shape=(-1, *tensor.shape))

    def shape_range(self, profile: int, tensor: int) -> Range:
        item = self.tensors[tensor].shape[1:]
        largest = (self._engine.max_batch_size, *item)
        return (1, *item), largest, largest

    def adapt(self, context: Any) -> BindingContext:
        return ImplicitBatchContext(self._library, context, self.tensors)


class ImplicitBatchContext(BindingContext):
    def __init__(self, library: Library, context: Any, tensors: tuple[Tensor, ...]) -> None:
        super().__init__(library, context, tensors, profile_count=1)
        self._input_batches: dict[int, int] = {}
        self._batch = 0

    def has_profile(self) -> bool:
        return True

    def select_profile(self, profile: int, stream: int) -> bool:
        return True

    def set_shape(self, tensor: int, shape: Shape) -> bool:
        self._batch = self._input_batches[tensor] = shape[0]
        return True

    def output_shapes(self) -> list[Shape] | None:
        if len(set(self._input_batches.values())) > 1:
            return None
        return [(self._batch, *t.shape[1:]) for t in self._tensors if not t.is_input]

    def enqueue(self, stream: int) -> bool:
        return bool(self._context.execute_async(self._batch, self._slots, stream))

    def _execute(self) -> bool:
        return bool(self._context.execute(self._batch, self._slots))
