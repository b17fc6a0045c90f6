"""The adapter for binding indices: TensorRT 7 to 9.

With n tensors, profile k owns the slots k*n to (k+1)*n - 1.
"""

from __future__ import annotations

from typing import Any

from trtcompat.backends.library import Library
from trtcompat.backends.protocol import Range, Shape, Tensor, as_range, as_shapes, common_shape
from trtcompat.dtypes import Array, numpy_dtype
from trtcompat.errors import InputError


class BindingEngine:
    api = "bindings"
    exclusive_profiles = True

    def __init__(self, library: Library, engine: Any) -> None:
        self._library = library
        self._engine = unpatched = library.unpatched(engine)
        self.profile_count: int = max(unpatched.num_optimization_profiles, 1)
        self._width: int = unpatched.num_bindings // self.profile_count
        self.tensors = tuple(self._describe(index) for index in range(self._width))

    def _describe(self, index: int) -> Tensor:
        engine = self._engine
        slots = range(index, engine.num_bindings, self._width)
        is_input = engine.binding_is_input(index)
        return Tensor(
            name=engine.get_binding_name(index),
            dtype=numpy_dtype(engine.get_binding_dtype(index)),
            shape=common_shape([tuple(engine.get_binding_shape(slot)) for slot in slots]),
            is_input=is_input,
            sets_shapes=is_input and engine.is_shape_binding(index),
            on_host=engine.get_location(index).name == "HOST",
        )

    def shape_range(self, profile: int, tensor: int) -> Range:
        return as_range(self._engine.get_profile_shape(profile, profile * self._width + tensor))

    def value_range(self, profile: int, tensor: int) -> Range:
        slot = profile * self._width + tensor
        return as_range(self._engine.get_profile_shape_input(profile, slot))

    def format_name(self, profile: int, tensor: int) -> str:
        return str(self._engine.get_binding_format(profile * self._width + tensor).name)

    def adapt(self, context: Any) -> BindingContext:
        return BindingContext(self._library, context, self.tensors, self.profile_count)


class BindingContext:
    def __init__(
        self, library: Library, context: Any, tensors: tuple[Tensor, ...], profile_count: int
    ) -> None:
        self._context = library.unpatched(context)
        self._switches_on_a_stream = library.has("IExecutionContext.set_optimization_profile_async")
        self._log = library.log
        self._tensors = tensors
        self._slots = [0] * (len(tensors) * profile_count)
        self._offset = 0
        self._execute_async_v2 = self._context.execute_async_v2

    def has_profile(self) -> bool:
        return bool(self._context.active_optimization_profile >= 0)

    def select_profile(self, profile: int, stream: int) -> bool:
        self._slots = [0] * len(self._slots)
        self._offset = profile * len(self._tensors)
        if self._context.active_optimization_profile == profile:
            return True
        try:
            if self._switches_on_a_stream:
                return bool(self._context.set_optimization_profile_async(profile, stream))
            self._context.active_optimization_profile = profile
        except RuntimeError:
            return False
        return True

    def set_shape(self, tensor: int, shape: Shape) -> bool:
        return bool(self._context.set_binding_shape(self._offset + tensor, shape))

    def set_values(self, tensor: int, values: Array) -> bool:
        return bool(self._context.set_shape_input(self._offset + tensor, values.ravel().tolist()))

    def output_shapes(self) -> list[Shape] | None:
        # The log is the only sign of failure if every output is a scalar.
        with self._log.capture(pass_on=True) as errors:
            answers = [
                (tensor, self._context.get_binding_shape(self._offset + index))
                for index, tensor in enumerate(self._tensors)
                if not tensor.is_input
            ]
        return None if errors else as_shapes(answers)

    def set_address(self, tensor: int, address: int) -> bool:
        self._slots[self._offset + tensor] = address
        return True

    def set_allocator(self, tensor: int, allocator: Any) -> bool:
        raise InputError(
            f"The shape of output {self._tensors[tensor].name!r} depends on the data, which "
            'binding indices cannot express. Load the plan with api="tensors".'
        )

    def enqueue(self, stream: int) -> bool:
        return bool(self._execute_async_v2(self._slots, stream))

    def execute_profiled(self, stream: int, profiler: Any) -> bool:
        self._context.profiler = profiler
        return self._execute()  # TensorRT 7 profiles only blocking calls

    def close(self) -> None:
        vars(self).clear()

    def _execute(self) -> bool:
        return bool(self._context.execute_v2(self._slots))


class ImplicitBatchEngine(BindingEngine):
    """An implicit-batch engine, shown as if it had a dynamic first axis."""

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
