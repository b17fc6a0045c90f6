"""A context of TensorRT 8.5 to 9, where neither API alone tells the truth about shapes.

Binding indices report a data-dependent size as 0, so the output would come back empty. Named
tensors do not check the values of a shape tensor, and crash on inputs that disagree. So shapes go
through both, and all else through the API that was chosen.
"""

from __future__ import annotations

from typing import Any, ContextManager

from trtcompat.backends.protocol import ContextAdapter, Shape
from trtcompat.dtypes import Array


class BothApisContext:
    """Each call holds `lock`."""

    def __init__(
        self, api: str, lock: ContextManager[Any], bindings: ContextAdapter, tensors: ContextAdapter
    ) -> None:
        self._lock = lock
        self._both = self._bindings, self._tensors = bindings, tensors
        self._chosen = bindings if api == "bindings" else tensors

    def has_profile(self) -> bool:
        return self._chosen.has_profile()

    def select_profile(self, profile: int, stream: int) -> bool:
        with self._lock:
            return all(api.select_profile(profile, stream) for api in self._both)

    def set_shape(self, tensor: int, shape: Shape) -> bool:
        with self._lock:
            return all(api.set_shape(tensor, shape) for api in self._both)

    def set_values(self, tensor: int, values: Array) -> bool:
        with self._lock:
            return all(api.set_values(tensor, values) for api in self._both)

    def output_shapes(self) -> list[Shape] | None:
        with self._lock:
            return None if self._bindings.output_shapes() is None else self._tensors.output_shapes()

    def set_address(self, tensor: int, address: int) -> bool:
        with self._lock:
            return self._chosen.set_address(tensor, address)

    def set_allocator(self, tensor: int, allocator: Any) -> bool:
        with self._lock:
            return self._chosen.set_allocator(tensor, allocator)

    def enqueue(self, stream: int) -> bool:
        with self._lock:
            return self._chosen.enqueue(stream)

    def execute_profiled(self, stream: int, profiler: Any) -> bool:
        with self._lock:
            return self._chosen.execute_profiled(stream, profiler)

    def close(self) -> None:
        with self._lock:
            for api in self._both:
                api.close()
