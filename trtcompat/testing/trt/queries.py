"""What an engine tells of itself, through named tensors and through binding indices."""

from __future__ import annotations

import re
import weakref
from typing import Any

from trtcompat.testing.trt.plan import Plan, Tensor
from trtcompat.testing.trt.world import (
    DataType,
    EngineCapability,
    HasLog,
    IHostMemory,
    Log,
    ProfilingVerbosity,
    Shape,
    TensorFormat,
    TensorIOMode,
    TensorLocation,
)

PROFILE_SUFFIX = re.compile(r"(.*) \[profile (\d+)\]")


class NamedEngine(HasLog):
    """An unknown name is logged, and answered with a value that looks harmless."""

    def __init__(self, log: Log, plan: Plan) -> None:
        self.log = log
        self.world = log.world
        self.plan = plan
        with self.world.machine.exclusive():
            self.cuda_context = self.world.machine.runtime_context()
        self.owners: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()

    def tensor(self, name: str) -> Tensor | None:
        found = next((tensor for tensor in self.plan.tensors if tensor.name == name), None)
        if found is None:
            self.log.error("ICudaEngine::getTensorIndex", f"Given invalid tensor name: {name}")
        return found

    def profile_range(self, tensor: Tensor | None, profile: int, *, is_shape: bool) -> list[Any]:
        if tensor and tensor.is_input and 0 <= profile < self.plan.profiles:
            if tensor.is_shape == is_shape:
                return tensor.ranges[profile]
            if tensor.is_shape:
                return [tensor.shape] * 3
        self.log.error("ICudaEngine::getProfileShape", f"No such input in profile {profile}")
        return [] if is_shape else [None] * 3

    @property
    def name(self) -> str:
        return self.plan.name

    @property
    def num_layers(self) -> int:
        return len(self.plan.layers)

    @property
    def num_io_tensors(self) -> int:
        return len(self.plan.tensors)

    @property
    def num_optimization_profiles(self) -> int:
        return self.plan.profiles

    @property
    def num_aux_streams(self) -> int:
        return 0

    streamable_weights_size = weight_streaming_budget = weight_streaming_budget_v2 = num_aux_streams

    @property
    def refittable(self) -> bool:
        return self.plan.refittable is not None

    @property
    def has_implicit_batch_dimension(self) -> bool:
        return bool(self.plan.max_batch_size)

    @property
    def engine_capability(self) -> EngineCapability:
        return "STANDARD"

    @property
    def profiling_verbosity(self) -> ProfilingVerbosity:
        return self.plan.verbosity

    @property
    def device_memory_size(self) -> int:
        return self.plan.scratch_bytes

    device_memory_size_v2 = device_memory_size

    def get_device_memory_size_for_profile(self, profile_index: int) -> int:
        return self.plan.scratch_bytes

    get_device_memory_size_for_profile_v2 = get_device_memory_size_for_profile

    def serialize(self) -> IHostMemory:
        return self.plan.serialize(self.world)

    def get_tensor_name(self, index: int) -> str | None:
        if 0 <= index < len(self.plan.tensors):
            return self.plan.tensors[index].name
        self.log.error("ICudaEngine::getIOTensorName", f"Index {index} is out of range")
        return None

    def get_tensor_mode(self, name: str) -> TensorIOMode:
        tensor = self.tensor(name)
        return "NONE" if tensor is None else "INPUT" if tensor.is_input else "OUTPUT"

    def get_tensor_shape(self, name: str) -> Shape | None:
        """An output's shape is that of profile 0, as in real TensorRT."""
        tensor = self.tensor(name)
        if tensor is None:
            return None
        return tensor.shape if tensor.is_input else tensor.profile_shapes[0]

    def get_tensor_dtype(self, name: str) -> DataType:
        tensor = self.tensor(name)
        return tensor.dtype if tensor else "FLOAT"

    def get_aliased_input_tensor(self, name: str) -> str | None:
        tensor = self.tensor(name)
        return tensor.aliased_input if tensor else None

    def is_shape_inference_io(self, name: str) -> bool:
        tensor = self.tensor(name)
        return bool(tensor and tensor.is_shape)

    def get_tensor_location(self, name: str) -> TensorLocation:
        return "HOST" if self.is_shape_inference_io(name) else "DEVICE"

    def get_tensor_profile_shape(self, name: str, profile_index: int) -> list[Shape]:
        return self.profile_range(self.tensor(name), profile_index, is_shape=False)

    def get_tensor_profile_values(self, name: int, profile_index: str) -> list[list[int]]:
        """The keywords are swapped in the real binding too."""
        bounds = self.profile_range(self.tensor(profile_index), name, is_shape=True)
        return [list(values) for values in bounds]

    def get_tensor_format(self, name: str, profile_index: int | None = None) -> TensorFormat:
        if profile_index is not None and self.world.release < (8, 6):
            raise TypeError("incompatible function arguments: formats go by profile from 8.6")
        return "LINEAR"

    def get_tensor_format_desc(self, name: str, profile_index: int | None = None) -> str:
        self.get_tensor_format(name, profile_index)
        return _describe_format(self.get_tensor_dtype(name))

    def get_tensor_vectorized_dim(self, name: str, profile_index: int | None = None) -> int:
        self.get_tensor_format(name, profile_index)
        return -1

    get_tensor_bytes_per_component = get_tensor_components_per_element = get_tensor_vectorized_dim


class EngineQueries(NamedEngine):
    """Binding getters take an index or a name, under the keyword of either."""

    def slot(self, binding: int | str) -> tuple[Tensor | None, int]:
        """The tensor and the profile that a binding stands for."""
        index = binding if isinstance(binding, int) else self.get_binding_index(binding)
        if not 0 <= index < self.num_bindings:
            self.log.error("ICudaEngine::getBinding", "bindingIndex >= 0 && < getNbBindings()")
            return None, 0
        profile, position = divmod(index, len(self.plan.tensors))
        return self.plan.tensors[position], profile

    @property
    def num_bindings(self) -> int:
        return len(self.plan.tensors) * self.plan.profiles

    @property
    def max_batch_size(self) -> int:
        return self.plan.max_batch_size or 1

    def __len__(self) -> int:
        return self.num_bindings

    def __getitem__(self, key: int | str) -> Any:
        if self.world.major < 10:
            if isinstance(key, str):
                return self.get_binding_index(key)
            return self.get_binding_name(range(self.num_bindings)[key])
        if isinstance(key, str):
            raise TypeError("__getitem__(): incompatible function arguments. Expected int")
        return self.plan.tensors[key].name

    def get_binding_index(self, name: str) -> int:
        suffixed = PROFILE_SUFFIX.fullmatch(name)
        plain, profile = (suffixed[1], int(suffixed[2])) if suffixed else (name, 0)
        tensor = self.tensor(plain if profile < self.plan.profiles else name)
        if tensor is None:
            return -1
        return profile * len(self.plan.tensors) + self.plan.tensors.index(tensor)

    def get_binding_name(self, index: int) -> str | None:
        tensor, profile = self.slot(index)
        return tensor.name + (f" [profile {profile}]" if profile else "") if tensor else None

    def binding_is_input(self, index: int | str = -1, name: str = "") -> bool:
        tensor, _ = self.slot(name or index)
        return bool(tensor and tensor.is_input)

    def get_binding_shape(self, index: int | str = -1, name: str = "") -> Shape | None:
        tensor, profile = self.slot(name or index)
        return tensor.profile_shapes[profile] if tensor else None

    def get_binding_dtype(self, index: int | str = -1, name: str = "") -> DataType:
        tensor, _ = self.slot(name or index)
        return tensor.dtype if tensor else "FLOAT"

    def get_location(self, index: int | str = -1, name: str = "") -> TensorLocation:
        return "DEVICE"

    def is_shape_binding(self, binding: int) -> bool:
        tensor, _ = self.slot(binding)
        return bool(tensor and tensor.is_shape)

    def is_execution_binding(self, binding: int) -> bool:
        return self.slot(binding)[0] is not None

    def get_profile_shape(self, profile_index: int, binding: int | str) -> list[Shape]:
        return self.profile_range(self.slot(binding)[0], profile_index, is_shape=False)

    def get_profile_shape_input(self, profile_index: int, binding: int | str) -> list[list[int]]:
        """The real binding returns as many values as the tensor has axes."""
        tensor, _ = self.slot(binding)
        bounds = self.profile_range(tensor, profile_index, is_shape=True)
        return [list(values[: len(tensor.shape) or 1]) for values in bounds if tensor]

    def get_binding_format(self, index: int) -> TensorFormat:
        return "LINEAR"

    def get_binding_format_desc(self, index: int) -> str:
        return _describe_format(self.get_binding_dtype(index))

    def get_binding_vectorized_dim(self, index: int) -> int:
        return -1

    get_binding_bytes_per_component = get_binding_components_per_element = (
        get_binding_vectorized_dim
    )


def _describe_format(dtype: DataType) -> str:
    name = {"FLOAT": "FP32", "HALF": "FP16"}.get(dtype, dtype)
    return f"Row major linear {name} format (kLINEAR)"
