"""What a script written for 10 expects of a TensorRT 8, besides named tensors."""

from __future__ import annotations

import enum
import operator
import warnings
from typing import Sequence

from trtcompat import catalog
from trtcompat.backends.native import Address, Context, Engine
from trtcompat.shim.core import Shim
from trtcompat.shim.features.named_tensors import allocators
from trtcompat.shim.features.named_tensors.over_bindings import (
    in_active_profile,
    slot_of,
    tensors_of,
)
from trtcompat.shim.messages import say_once

# Scripts list these in tables of their own. No tensor of an older TensorRT has one of them.
_DATA_TYPES = {
    "uint8": ("UINT8", 5),
    "fp8": ("FP8", 6),
    "bfloat16": ("BF16", 7),
    "int64": ("INT64", 8),
    "int4": ("INT4", 9),
}


class ExecutionContextAllocationStrategy(enum.Enum):
    STATIC = 0
    ON_PROFILE_CHANGE = 1
    USER_MANAGED = 2


def apply(shim: Shim) -> None:
    # 8.5 to 9 warn on each binding call of ours, which -W error would turn into a failure.
    warnings.filterwarnings("ignore", "", DeprecationWarning, r"trtcompat\.shim\.")
    _list_each_tensor_once(shim)
    _explain_failed_runs(shim)
    _add_allocation_strategies(shim)
    if shim.library.can.tensors:
        _set_shapes_at_once(shim)
        allocators.apply(shim)
    for name, (member, number) in _DATA_TYPES.items():
        if shim.lacks(catalog.MODULE, name):
            shim.override(catalog.MODULE, name, shim.add_member("DataType", member, number))


def _list_each_tensor_once(shim: Shim) -> None:
    native = shim.to_wrap("ICudaEngine", "__getitem__")

    def subscript(self: Engine, key: int | str) -> object:
        if isinstance(key, str) or not shim.records.is_new(self):
            return native(self, key)
        return tensors_of(shim, self)[operator.index(key)]

    def execute_v2(self: Context, bindings: Sequence[Address]) -> bool:
        if shim.records.is_new(self.engine) and len(bindings) == self.engine.num_io_tensors:
            bindings = in_active_profile(shim, self, bindings)
        return shim.unpatched(self).execute_v2(bindings)

    shim.override("ICudaEngine", "__getitem__", subscript)
    shim.override_all("IExecutionContext", execute_v2)


def _set_shapes_at_once(shim: Shim) -> None:
    """TensorRT 8.5 puts off a shape that is set by name.

    `all_binding_shapes_specified` overlooks it, and after `get_max_output_size` or
    `get_tensor_strides` the engine runs with the shape before it.
    """

    def set_input_shape(self: Context, name: str, shape: Sequence[int]) -> bool:
        unpatched = shim.unpatched(self)
        accepted = unpatched.set_input_shape(name, shape)
        if accepted and shim.records.is_new(unpatched.engine):
            return unpatched.set_binding_shape(slot_of(shim, self, name), shape)
        return accepted

    shim.override_all("IExecutionContext", set_input_shape)


def _explain_failed_runs(shim: Shim) -> None:
    """From 10, every context starts on profile 0. Here only an engine's first one does."""

    def explain(name: str) -> None:
        execute = shim.to_wrap("IExecutionContext", name)

        def method(self: Context, *args: object, **kwargs: object) -> object:
            ran = execute(self, *args, **kwargs)
            if not ran and shim.unpatched(self).active_optimization_profile < 0:
                say_once(
                    "The engine did not run, and its outputs were not written: this context has "
                    f"no optimization profile, as {shim.library} lets no two contexts share one. "
                    "Build a profile for each, and call set_optimization_profile_async."
                )
            return ran

        method.__name__ = name
        shim.override("IExecutionContext", name, method)

    explain("execute_v2")
    explain("execute_async_v3")


def _add_allocation_strategies(shim: Shim) -> None:
    strategies = ExecutionContextAllocationStrategy
    create = shim.to_wrap("ICudaEngine", "create_execution_context")

    def create_execution_context(self: Engine, strategy: object = strategies.STATIC) -> object:
        if strategy is strategies.USER_MANAGED:
            return shim.unpatched(self).create_execution_context_without_device_memory()
        return create(self)

    def set_device_memory(self: Context, memory: Address, size: int) -> None:
        needed = self.engine.device_memory_size
        if size < needed:
            raise ValueError(f"The context needs {needed} bytes of device memory, not {size}.")
        self.device_memory = memory

    shim.override(catalog.MODULE, strategies.__name__, strategies)
    shim.override_all("ICudaEngine", create_execution_context)
    shim.override_all("IExecutionContext", set_device_memory)


def warn_of_differences(shim: Shim, engine: Engine) -> None:
    """TensorRT 8 narrows int64 and reorders outputs, and its plans do not say where it did."""
    unpatched = shim.unpatched(engine)
    tensors = tensors_of(shim, engine)
    narrow = [name for name in tensors if unpatched.get_binding_dtype(name).name == "INT32"]
    if narrow and not shim.library.can.int64:
        say_once(
            f"The tensors {narrow} are int32. {shim.library} has no int64 and narrows a model's, "
            "so take each buffer's type from get_tensor_dtype."
        )
    outputs = [name for name in tensors if not unpatched.binding_is_input(name)]
    if len(outputs) > 1:
        say_once(
            f"{shim.library} lists the outputs as {outputs}, which need not be the order that the "
            "model declares. Take them by name, not by position."
        )
