"""The named-tensor API over bindings, for scripts written for 10 on a TensorRT before 8.5."""

from __future__ import annotations

import ctypes
import enum
import math
from typing import Any

from trtcompat import catalog
from trtcompat.backends.library import Library
from trtcompat.shim import objects
from trtcompat.shim.core import Shim
from trtcompat.shim.features.bindings.engine import OWNER as ENGINE
from trtcompat.shim.features.bindings.shapes import OWNER as CONTEXT
from trtcompat.shim.messages import say_once

_addresses: objects.SideTable[dict[str, int]] = objects.SideTable()


class TensorIOMode(enum.Enum):
    NONE = 0
    INPUT = 1
    OUTPUT = 2

    def __int__(self) -> int:
        return int(self.value)


def install(shim: Shim) -> None:
    shim.override(catalog.MODULE, "TensorIOMode", TensorIOMode)
    _add_engine_queries(shim)
    _add_context_shapes(shim)
    _add_execution(shim)


def tensors_of(library: Library, engine: Any) -> list[str]:
    """The first profile's bindings, whose names are the tensors'."""
    own = library.own(engine)
    count = own.num_bindings // max(1, own.num_optimization_profiles)
    return [own.get_binding_name(index) for index in range(count)]


def first_slot(library: Library, context: Any) -> int:
    """Where the active profile's bindings start."""
    own = library.own(context)
    return max(0, int(own.active_optimization_profile)) * len(tensors_of(library, own.engine))


def slot_of(library: Library, context: Any, name: str) -> int:
    index: int = library.own(context.engine).get_binding_index(name)
    return index if index < 0 else first_slot(library, context) + index


def _add_engine_queries(shim: Shim) -> None:
    library = shim.library

    def add_by_index(new: str, old: str) -> None:
        def method(self: Any, name: str, profile_index: int = 0) -> Any:
            index = library.own(self).get_binding_index(name)
            offset = profile_index * self.num_io_tensors if index >= 0 else 0
            return getattr(library.own(self), old)(index + offset)

        shim.override(ENGINE, new, method)

    def get_tensor_name(self: Any, index: int) -> str | None:
        tensors = tensors_of(library, self)
        return tensors[index] if 0 <= index < len(tensors) else None

    def get_tensor_mode(self: Any, name: str) -> TensorIOMode:
        if name not in tensors_of(library, self):
            return TensorIOMode.NONE
        return (
            TensorIOMode.INPUT if library.own(self).binding_is_input(name) else TensorIOMode.OUTPUT
        )

    def get_tensor_location(self: Any, name: str) -> Any:
        on_host = self.is_shape_inference_io(name)
        return shim.trt.TensorLocation.HOST if on_host else library.own(self).get_location(name)

    def get_tensor_profile_shape(self: Any, name: str, profile_index: int) -> Any:
        return library.own(self).get_profile_shape(profile_index, name)

    for old, new in {
        **catalog.BY_NAME[ENGINE],
        "is_shape_binding": "is_shape_inference_io",
    }.items():
        add_by_index(new, old)
    shim.override(ENGINE, "num_io_tensors", property(lambda self: len(tensors_of(library, self))))
    shim.override_all(
        ENGINE, get_tensor_name, get_tensor_mode, get_tensor_location, get_tensor_profile_shape
    )


def _add_context_shapes(shim: Shim) -> None:
    library = shim.library

    def set_input_shape(self: Any, name: str, shape: Any) -> Any:
        return library.own(self).set_binding_shape(slot_of(library, self, name), shape)

    def get_tensor_shape(self: Any, name: str) -> Any:
        _read_shape_inputs(library, self)
        return library.own(self).get_binding_shape(slot_of(library, self, name))

    def get_tensor_strides(self: Any, name: str) -> Any:
        return library.own(self).get_strides(slot_of(library, self, name))

    def infer_shapes(self: Any) -> list[str]:
        engine = library.own(self.engine)

        def is_unset(name: str) -> bool:
            if engine.is_shape_binding(engine.get_binding_index(name)):
                return not self.get_tensor_address(name)
            return -1 in tuple(self.get_tensor_shape(name))

        return list(
            filter(is_unset, filter(engine.binding_is_input, tensors_of(library, self.engine)))
        )

    shim.override_all(CONTEXT, set_input_shape, get_tensor_shape, get_tensor_strides, infer_shapes)


def _read_shape_inputs(library: Library, context: Any) -> bool:
    """The values behind a shape tensor's address may change until the engine runs."""
    engine, accepted = library.own(context.engine), True
    for name, address in (_addresses.get(context) or {}).items():
        index = engine.get_binding_index(name)
        if address and engine.is_shape_binding(index) and engine.binding_is_input(index):
            count = math.prod(engine.get_binding_shape(index))
            values = list((ctypes.c_int32 * count).from_address(address))
            accepted &= library.own(context).set_shape_input(
                slot_of(library, context, name), values
            )
    return accepted


def _add_execution(shim: Shim) -> None:
    library = shim.library

    def set_tensor_address(self: Any, name: str, memory: Any) -> bool:
        tensors = tensors_of(library, self.engine)
        if name not in tensors:
            say_once(f"The engine has no tensor {name!r}. It has {tensors}.")
            return False
        (_addresses.get(self) or _addresses.set(self, {}))[name] = int(memory)
        return True

    def get_tensor_address(self: Any, name: str) -> int:
        return (_addresses.get(self) or {}).get(name, 0)

    def execute_async_v3(self: Any, stream_handle: Any) -> Any:
        tensors = tensors_of(library, self.engine)
        unbound = [name for name in tensors if not get_tensor_address(self, name)]
        if unbound:
            say_once(f"The engine did not run: set_tensor_address was not called for {unbound}.")
            return False
        on_device = [
            0 if self.engine.is_shape_inference_io(name) else get_tensor_address(self, name)
            for name in tensors
        ]
        bindings = in_active_profile(library, self, on_device)
        accepted = _read_shape_inputs(library, self)
        return accepted and library.own(self).execute_async_v2(bindings, stream_handle)

    shim.override_all(CONTEXT, set_tensor_address, get_tensor_address, execute_async_v3)


def in_active_profile(library: Library, context: Any, addresses: list[Any]) -> list[Any]:
    """A full list of bindings, out of one address for each tensor."""
    bindings = [0] * library.own(context.engine).num_bindings
    start = first_slot(library, context)
    bindings[start : start + len(addresses)] = addresses
    return bindings
