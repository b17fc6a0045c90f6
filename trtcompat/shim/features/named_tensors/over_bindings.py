"""The named-tensor API over bindings, for scripts written for 10 on a TensorRT before 8.5."""

from __future__ import annotations

import ctypes
import enum
import math
from typing import Sequence

from trtcompat import catalog
from trtcompat.backends.native import Address, Context, Engine
from trtcompat.shim.core import Shim
from trtcompat.shim.messages import say_once


class TensorIOMode(enum.Enum):
    NONE = 0
    INPUT = 1
    OUTPUT = 2

    def __int__(self) -> int:
        return int(self.value)


def apply(shim: Shim) -> None:
    shim.override(catalog.MODULE, "TensorIOMode", TensorIOMode)
    _add_engine_queries(shim)
    _add_context_shapes(shim)
    _add_execution(shim)


def tensors_of(shim: Shim, engine: Engine) -> list[str]:
    """The first profile's bindings, whose names are the tensors'."""
    unpatched = shim.unpatched(engine)
    count = unpatched.num_bindings // max(1, unpatched.num_optimization_profiles)
    return [unpatched.get_binding_name(index) for index in range(count)]


def first_slot(shim: Shim, context: Context) -> int:
    """Where the active profile's bindings start."""
    unpatched = shim.unpatched(context)
    return max(0, int(unpatched.active_optimization_profile)) * len(
        tensors_of(shim, unpatched.engine)
    )


def slot_of(shim: Shim, context: Context, name: str) -> int:
    index: int = shim.unpatched(context.engine).get_binding_index(name)
    return index if index < 0 else first_slot(shim, context) + index


def _add_engine_queries(shim: Shim) -> None:
    def add_by_index(new: str, old: str) -> None:
        def method(self: Engine, name: str, profile_index: int = 0) -> object:
            index = shim.unpatched(self).get_binding_index(name)
            offset = profile_index * self.num_io_tensors if index >= 0 else 0
            return getattr(shim.unpatched(self), old)(index + offset)

        shim.override("ICudaEngine", new, method)

    def get_tensor_name(self: Engine, index: int) -> str | None:
        tensors = tensors_of(shim, self)
        return tensors[index] if 0 <= index < len(tensors) else None

    def get_tensor_mode(self: Engine, name: str) -> TensorIOMode:
        if name not in tensors_of(shim, self):
            return TensorIOMode.NONE
        return (
            TensorIOMode.INPUT
            if shim.unpatched(self).binding_is_input(name)
            else TensorIOMode.OUTPUT
        )

    def get_tensor_location(self: Engine, name: str) -> object:
        on_host = self.is_shape_inference_io(name)
        return (
            shim.patched.TensorLocation.HOST if on_host else shim.unpatched(self).get_location(name)
        )

    def get_tensor_profile_shape(self: Engine, name: str, profile_index: int) -> object:
        return shim.unpatched(self).get_profile_shape(profile_index, name)

    for old, new in catalog.BY_NAME["ICudaEngine"].items():
        if new != get_tensor_location.__name__:
            add_by_index(new, old)
    shim.override(
        "ICudaEngine", "num_io_tensors", property(lambda self: len(tensors_of(shim, self)))
    )
    shim.override_all(
        "ICudaEngine",
        get_tensor_name,
        get_tensor_mode,
        get_tensor_location,
        get_tensor_profile_shape,
    )


def _add_context_shapes(shim: Shim) -> None:
    def set_input_shape(self: Context, name: str, shape: Sequence[int]) -> bool:
        return shim.unpatched(self).set_binding_shape(slot_of(shim, self, name), shape)

    def get_tensor_shape(self: Context, name: str) -> object:
        _read_shape_inputs(shim, self)
        return shim.unpatched(self).get_binding_shape(slot_of(shim, self, name))

    def get_tensor_strides(self: Context, name: str) -> object:
        return shim.unpatched(self).get_strides(slot_of(shim, self, name))

    def infer_shapes(self: Context) -> list[str]:
        engine = shim.unpatched(self.engine)

        def is_unset(name: str) -> bool:
            if engine.is_shape_binding(engine.get_binding_index(name)):
                return not self.get_tensor_address(name)
            return -1 in tuple(self.get_tensor_shape(name))

        return list(
            filter(is_unset, filter(engine.binding_is_input, tensors_of(shim, self.engine)))
        )

    shim.override_all(
        "IExecutionContext", set_input_shape, get_tensor_shape, get_tensor_strides, infer_shapes
    )


def _read_shape_inputs(shim: Shim, context: Context) -> bool:
    """The values behind a shape tensor's address may change until the engine runs."""
    engine, accepted = shim.unpatched(context.engine), True
    for name, address in shim.records.contexts.of(context).addresses.items():
        index = engine.get_binding_index(name)
        if address and engine.is_shape_binding(index) and engine.binding_is_input(index):
            count = math.prod(engine.get_binding_shape(index))
            values = list((ctypes.c_int32 * count).from_address(address))
            accepted &= shim.unpatched(context).set_shape_input(
                slot_of(shim, context, name), values
            )
    return accepted


def _add_execution(shim: Shim) -> None:
    def set_tensor_address(self: Context, name: str, memory: Address) -> bool:
        tensors = tensors_of(shim, self.engine)
        if name not in tensors:
            say_once(f"The engine has no tensor {name!r}. It has {tensors}.")
            return False
        shim.records.contexts.of(self).addresses[name] = int(memory)
        return True

    def get_tensor_address(self: Context, name: str) -> int:
        return shim.records.contexts.of(self).addresses.get(name, 0)

    def execute_async_v3(self: Context, stream_handle: Address) -> bool:
        tensors = tensors_of(shim, self.engine)
        unbound = [name for name in tensors if not get_tensor_address(self, name)]
        if unbound:
            say_once(f"The engine did not run: set_tensor_address was not called for {unbound}.")
            return False
        on_device = [
            0 if self.engine.is_shape_inference_io(name) else get_tensor_address(self, name)
            for name in tensors
        ]
        bindings = in_active_profile(shim, self, on_device)
        accepted = _read_shape_inputs(shim, self)
        return accepted and shim.unpatched(self).execute_async_v2(bindings, stream_handle)

    shim.override_all("IExecutionContext", set_tensor_address, get_tensor_address, execute_async_v3)


def in_active_profile(shim: Shim, context: Context, addresses: Sequence[Address]) -> list[Address]:
    """A full list of bindings, out of one address for each tensor."""
    bindings: list[Address] = [0] * shim.unpatched(context.engine).num_bindings
    start = first_slot(shim, context)
    bindings[start : start + len(addresses)] = addresses
    return bindings
