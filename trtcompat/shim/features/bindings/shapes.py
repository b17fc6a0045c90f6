"""`IExecutionContext`'s shapes and profiles by binding index, over named tensors."""

from __future__ import annotations

import ctypes
import math
from typing import Sequence

import numpy as np

from trtcompat.backends.native import Address, Context, Dims
from trtcompat.backends.protocol import Range, as_range, within
from trtcompat.dtypes import Array, numpy_dtype
from trtcompat.shim import report
from trtcompat.shim.core import Shim
from trtcompat.shim.cuda import default_stream
from trtcompat.shim.features.bindings.context_state import ContextState, goes_by_binding, state_of
from trtcompat.shim.features.bindings.numbering import UNKNOWN, Binding
from trtcompat.shim.features.bindings.profile_shapes import dims_in_profile, input_shape
from trtcompat.shim.messages import say_once

OWNER = "IExecutionContext"


def apply(shim: Shim) -> None:
    _restore_shapes(shim)
    _restore_shape_tensors(shim)
    _override_profiles(shim)
    _override_readiness(shim)


def _input_to_set(state: ContextState, binding: int | str) -> str | None:
    """The tensor, or None with the reason said, if TensorRT 8 would have refused."""
    found = state.bindings.find(binding)
    if found is UNKNOWN:
        return None
    if found.tensor not in state.bindings.inputs:
        say_once(f"Binding {binding!r} is the output {found.tensor!r}; only inputs can be set.")
        return None
    if found.profile == state.profile:
        return found.tensor
    right = state.profile * len(state.bindings.tensors) + state.bindings.indices[found.tensor]
    corrected = found.profile == 0
    outcome = "That one is used" if corrected else "It is refused"
    say_once(
        f"Binding {binding!r} belongs to profile {found.profile}, but the context is on profile "
        f"{state.profile}, where {found.tensor!r} is binding {right}. {outcome}, as on TensorRT 8."
    )
    return found.tensor if corrected else None


def _restore_shapes(shim: Shim) -> None:
    native: type[Context] = shim.unpatched(shim.library.trt.IExecutionContext)
    set_input_shape, get_tensor_shape = native.set_input_shape, native.get_tensor_shape

    def set_binding_shape(self: Context, binding: int, shape: Sequence[int]) -> bool:
        state = state_of(shim, self)
        tensor = _input_to_set(state, binding)
        if tensor is None:
            return False
        # TensorRT now takes a shape that fits any of the profiles, and fails only on the run.
        several = len(state.bindings.profiles) > 1
        outside = several and not _is_in_profile(shim, self, tensor, shape)
        if outside or not set_input_shape(self, tensor, shape):
            _explain_refused_shape(shim, self, tensor, shape)
            return False
        state.stale.discard(tensor)
        return True

    def get_binding_shape(self: Context, binding: int) -> Dims:
        state = state_of(shim, self)
        found = state.bindings.ask(binding)
        is_input = found.tensor in state.bindings.inputs
        is_unset = found.tensor in state.stale if is_input else bool(state.stale)
        if is_unset or found.profile != state.profile:
            return dims_in_profile(shim, shim.unpatched(self).engine, found)
        return get_tensor_shape(self, found.tensor)

    def get_strides(self: Context, binding: int) -> Dims:
        tensor = state_of(shim, self).bindings.find(binding).tensor
        return native.get_tensor_strides(self, tensor)

    shim.restore_all(OWNER, set_binding_shape, get_binding_shape, get_strides)


def _limits(shim: Shim, context: Context, tensor: str) -> Range:
    state = state_of(shim, context)
    if tensor not in state.limits:
        engine = shim.unpatched(shim.unpatched(context).engine)
        state.limits[tensor] = as_range(engine.get_tensor_profile_shape(tensor, state.profile))
    return state.limits[tensor]


def _is_in_profile(shim: Shim, context: Context, tensor: str, shape: Sequence[int]) -> bool:
    if tensor in state_of(shim, context).bindings.on_host:  # its limits are of values
        return True
    return within(shape, _limits(shim, context, tensor))


def _explain_refused_shape(shim: Shim, context: Context, tensor: str, shape: Sequence[int]) -> None:
    profile = state_of(shim, context).profile
    smallest, _, largest = _limits(shim, context, tensor)
    allowed = f"only {smallest}" if smallest == largest else f"{smallest} to {largest}"
    say_once(
        f"set_binding_shape returned False: {tensor!r} cannot be {tuple(map(int, shape))}. In "
        f"profile {profile} the engine takes {allowed}."
    )


def _restore_shape_tensors(shim: Shim) -> None:
    def set_shape_input(self: Context, binding: int, shape: Sequence[int]) -> bool:
        state = state_of(shim, self)
        tensor = _input_to_set(state, binding)
        if tensor is None or not _suits_shape_input(shim, self, tensor, list(shape)):
            return False
        state.hold_on_host(shim, self, tensor)[:] = list(shape)
        return True

    def get_shape(self: Context, binding: int) -> list[int]:
        bindings = state_of(shim, self).bindings
        tensor = bindings.find(binding).tensor
        if tensor not in bindings.on_host:
            raise RuntimeError(f"Binding {binding!r} is not a shape tensor.")
        missing = unset_inputs(shim, self)
        if tensor in missing or (missing and tensor not in bindings.inputs):
            raise RuntimeError(f"Binding {binding!r} has no values until {missing} are set.")
        if tensor not in bindings.inputs:
            shim.unpatched(self).infer_shapes()
        return list(host_values_of(shim, self, tensor).tolist())

    shim.restore_all(OWNER, set_shape_input, get_shape)


def _suits_shape_input(shim: Shim, context: Context, tensor: str, values: list[int]) -> bool:
    state = state_of(shim, context)
    if tensor not in state.bindings.on_host:
        say_once(f"{tensor!r} is not a shape tensor. Use set_binding_shape to give its shape.")
        return False
    engine = shim.unpatched(shim.unpatched(context).engine)
    limits = as_range(engine.get_tensor_profile_values(state.profile, tensor))
    smallest, _, largest = limits
    suits = len(values) == len(smallest) and within(values, limits)
    if not suits:
        say_once(
            f"set_shape_input returned False: {tensor!r} cannot be {values}. In profile "
            f"{state.profile} the engine takes {list(smallest)} to {list(largest)}."
        )
    return suits


def host_values_of(shim: Shim, context: Context, tensor: str) -> Array:
    """Read a shape tensor at its address, which the script may have set itself."""
    unpatched = shim.unpatched(context)
    engine = shim.unpatched(unpatched.engine)
    dtype = numpy_dtype(engine.get_tensor_dtype(tensor))
    size = math.prod(engine.get_tensor_shape(tensor)) * dtype.itemsize
    return np.frombuffer(ctypes.string_at(unpatched.get_tensor_address(tensor), size), dtype)


def unset_inputs(shim: Shim, context: Context) -> list[str]:
    """The inputs whose shape, or whose values as a shape tensor, are still to be given."""
    unpatched, state = shim.unpatched(context), state_of(shim, context)

    def is_unset(tensor: str) -> bool:
        if tensor in state.bindings.on_host and not unpatched.get_tensor_address(tensor):
            return True
        return tensor in state.stale or -1 in tuple(unpatched.get_tensor_shape(tensor))

    return list(filter(is_unset, state.bindings.inputs))


def _override_profiles(shim: Shim) -> None:
    native: type[Context] = shim.unpatched(shim.library.trt.IExecutionContext)
    set_native_shape = native.set_input_shape

    def select(context: Context, profile: int, stream: Address) -> bool:
        state = state_of(shim, context)
        selected = native.set_optimization_profile_async(context, profile, stream)
        if selected and profile != state.profile:
            state.select(profile)
            _forget_shapes(shim, context, state)
        return selected

    def set_optimization_profile_async(
        self: Context, profile_index: int, stream_handle: Address
    ) -> bool:
        if goes_by_binding(shim, self):
            return select(self, profile_index, stream_handle)
        return native.set_optimization_profile_async(self, profile_index, stream_handle)

    def set_active_profile(self: Context, profile: int) -> None:
        report.hit(OWNER, "active_optimization_profile")
        if profile == state_of(shim, self).profile:
            return
        if not select(self, profile, 0):
            raise RuntimeError(f"Cannot select optimization profile {profile}.")
        default_stream.synchronize()

    def set_input_shape(self: Context, name: str, shape: Sequence[int]) -> bool:
        accepted = set_native_shape(self, name, shape)
        state = shim.records.contexts.of(self).by_binding
        if accepted and state is not None:
            state.stale.discard(name)
        return accepted

    profile = property(
        lambda self: shim.unpatched(self).active_optimization_profile, set_active_profile
    )
    shim.override(OWNER, "active_optimization_profile", profile)
    shim.override_all(OWNER, set_optimization_profile_async, set_input_shape)


def _forget_shapes(shim: Shim, context: Context, state: ContextState) -> None:
    """TensorRT 8 started each profile afresh, with only the shapes that the profile fixes."""
    unpatched = shim.unpatched(context)
    state.stale.clear()
    for tensor in state.bindings.dynamic_inputs:
        shape = input_shape(shim, unpatched.engine, Binding(tensor, state.profile))
        if -1 in shape:
            state.stale.add(tensor)
        else:
            unpatched.set_input_shape(tensor, shape)
    for tensor in state.host_values.keys() & state.bindings.shape_inputs:
        unpatched.set_tensor_address(tensor, 0)


def _override_readiness(shim: Shim) -> None:
    def all_binding_shapes_specified(self: Context) -> bool:
        unpatched = shim.unpatched(self)
        if not goes_by_binding(shim, self):
            return unpatched.all_binding_shapes_specified
        return set(unset_inputs(shim, self)) <= state_of(shim, self).bindings.on_host

    shim.override(OWNER, "all_binding_shapes_specified", property(all_binding_shapes_specified))
