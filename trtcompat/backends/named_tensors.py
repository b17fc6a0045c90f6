"""The adapter for named tensors: TensorRT 8.5 to 11, and TensorRT-RTX."""

from __future__ import annotations

from typing import Any

from trtcompat.backends.library import Library
from trtcompat.backends.protocol import Range, Shape, Tensor, as_range, as_shapes, common_shape
from trtcompat.dtypes import Array, numpy_dtype


class NamedTensorEngine:
    api = "tensors"

    def __init__(self, library: Library, engine: Any) -> None:
        self._library = library
        self._engine = unpatched = library.unpatched(engine)
        self.profile_count: int = unpatched.num_optimization_profiles
        self.exclusive_profiles = not library.can.shared_profiles
        names = [unpatched.get_tensor_name(index) for index in range(unpatched.num_io_tensors)]
        self.tensors = tuple(self._describe(name) for name in names)
        if library.has("ICudaEngine.get_aliased_input_tensor"):
            self._pair_aliases()
        if self.profile_count > 1:
            self._widen_to_every_profile()

    def _describe(self, name: str) -> Tensor:
        engine = self._engine
        is_input = engine.get_tensor_mode(name).name == "INPUT"
        sets_shapes = is_input and engine.is_shape_inference_io(name)
        return Tensor(
            name=name,
            dtype=numpy_dtype(engine.get_tensor_dtype(name)),
            shape=tuple(engine.get_tensor_shape(name)),
            is_input=is_input,
            sets_shapes=sets_shapes,
            on_host=sets_shapes or engine.get_tensor_location(name).name == "HOST",
        )

    def _pair_aliases(self) -> None:
        partners = {}
        for tensor in self.tensors:
            if not tensor.is_input and (name := self._engine.get_aliased_input_tensor(tensor.name)):
                partners.update({name: tensor.name, tensor.name: name})
        self.tensors = tuple(t._replace(partner=partners.get(t.name)) for t in self.tensors)

    def _widen_to_every_profile(self) -> None:
        """TensorRT reports the shapes of the first profile, which may fix what others vary."""
        shapes, outputs_known = {}, True
        for index, tensor in enumerate(self.tensors):
            if tensor.is_input:
                ranges = [self.shape_range(profile, index) for profile in range(self.profile_count)]
                shapes[index] = common_shape([shape for limits in ranges for shape in limits])
                outputs_known &= shapes[index] == common_shape(list(ranges[0]))
        self.tensors = tuple(
            tensor._replace(shape=shapes.get(index, (-1,) * len(tensor.shape)))
            if tensor.is_input or not outputs_known
            else tensor
            for index, tensor in enumerate(self.tensors)
        )

    def shape_range(self, profile: int, tensor: int) -> Range:
        return as_range(self._engine.get_tensor_profile_shape(self.tensors[tensor].name, profile))

    def value_range(self, profile: int, tensor: int) -> Range:
        name = self.tensors[tensor].name
        if self._library.has("ICudaEngine.get_tensor_profile_values"):
            # By position: TensorRT has the two keywords the wrong way round.
            values = self._engine.get_tensor_profile_values(profile, name)
            # From 10.11 there are none for a plan that C++ built with the older setShapeValues.
            return as_range(values or [()] * 3)
        return as_range(self._engine.get_profile_shape_input(profile, self._slot(profile, tensor)))

    def format_name(self, profile: int, tensor: int) -> str:
        name = self.tensors[tensor].name
        if self._library.can.formats_by_profile:
            return str(self._engine.get_tensor_format(name, profile).name)
        return str(self._engine.get_binding_format(self._slot(profile, tensor)).name)

    def _slot(self, profile: int, tensor: int) -> int:
        """8.5 to 9 list tensors in the order of their bindings."""
        return profile * len(self.tensors) + tensor

    def adapt(self, context: Any) -> NamedTensorContext:
        return NamedTensorContext(self._library.unpatched(context), self.tensors)


class NamedTensorContext:
    def __init__(self, context: Any, tensors: tuple[Tensor, ...]) -> None:
        self._context = context
        self._names = [tensor.name for tensor in tensors]
        self._outputs = [tensor for tensor in tensors if not tensor.is_input]
        self._set_input_shape = context.set_input_shape
        self._get_tensor_shape = context.get_tensor_shape
        self._set_tensor_address = context.set_tensor_address
        self._execute_async_v3 = context.execute_async_v3

    def has_profile(self) -> bool:
        return bool(self._context.active_optimization_profile >= 0)

    def select_profile(self, profile: int, stream: int) -> bool:
        if self._context.active_optimization_profile == profile:
            return True
        try:
            return bool(self._context.set_optimization_profile_async(profile, stream))
        except RuntimeError:
            return False

    def set_shape(self, tensor: int, shape: Shape) -> bool:
        return bool(self._set_input_shape(self._names[tensor], shape))

    def set_values(self, tensor: int, values: Array) -> bool:
        # Setting the same address again would not make TensorRT read the new values.
        return self.set_address(tensor, 0) and self.set_address(tensor, values.ctypes.data)

    def output_shapes(self) -> list[Shape] | None:
        try:
            if self._context.infer_shapes():
                return None
        except RuntimeError:
            return None
        return as_shapes(
            [(tensor, self._get_tensor_shape(tensor.name)) for tensor in self._outputs]
        )

    def set_address(self, tensor: int, address: int) -> bool:
        return bool(self._set_tensor_address(self._names[tensor], address))

    def set_allocator(self, tensor: int, allocator: Any) -> bool:
        return bool(self._context.set_output_allocator(self._names[tensor], allocator))

    def enqueue(self, stream: int) -> bool:
        return bool(self._execute_async_v3(stream))

    def execute_profiled(self, stream: int, profiler: Any) -> bool:
        self._context.profiler = profiler
        return self.enqueue(stream)

    def close(self) -> None:
        vars(self).clear()
