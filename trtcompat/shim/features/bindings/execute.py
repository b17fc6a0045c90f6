"""The calls that took a list of bindings, over `set_tensor_address`."""

from __future__ import annotations

from typing import Sequence

from trtcompat.backends.native import (
    Address,
    Context,
)
from trtcompat.shim import report
from trtcompat.shim.core import Shim
from trtcompat.shim.features.bindings.context_state import ContextState, goes_by_binding, state_of
from trtcompat.shim.features.bindings.shapes import OWNER, unset_inputs
from trtcompat.shim.messages import say_once

Addresses = Sequence[Address]


def apply(shim: Shim) -> None:
    _restore_asynchronous(shim)
    _restore_blocking(shim)


def _restore_asynchronous(shim: Shim) -> None:
    native: type[Context] = shim.own(shim.library.trt.IExecutionContext)
    set_address, enqueue = native.set_tensor_address, native.execute_async_v3
    known = shim.records.contexts.by_id.get

    def execute_async_v2(
        self: Context,
        bindings: Addresses,
        stream_handle: Address,
        input_consumed: Address | None = None,
    ) -> bool:
        # The hot path: a call that succeeds runs no Python function but this one.
        if input_consumed is not None:
            return enqueue_and_signal(self, bindings, stream_handle, input_consumed)
        record = known(id(self))
        state = (record and record.by_binding) or state_of(shim, self)
        if state.stale or len(bindings) < state.length_needed:
            return _fail(shim, self, bindings)
        for tensor, index in state.slots:
            if not set_address(self, tensor, bindings[index]):
                return _fail(shim, self, bindings)
        return enqueue(self, stream_handle) or _fail(shim, self, bindings)

    def enqueue_and_signal(
        context: Context, bindings: Addresses, stream: Address, event: Address
    ) -> bool:
        native.set_input_consumed_event(context, int(event))
        try:
            return execute_async_v2(context, bindings, stream)
        finally:  # the event was for one call; it now stays until it is changed
            native.set_input_consumed_event(context, 0)

    def execute_async(
        self: Context,
        batch_size: int = 1,
        bindings: Addresses | None = None,
        stream_handle: Address | None = None,
        input_consumed: Address | None = None,
    ) -> bool:
        if bindings is None or stream_handle is None:
            raise TypeError("execute_async() takes batch_size, bindings and stream_handle")
        if batch_size != 1:
            _warn_if_ignored(shim, self, batch_size)
        return execute_async_v2(self, bindings, stream_handle, input_consumed)

    shim.restore_all(OWNER, execute_async_v2, execute_async)


def _restore_blocking(shim: Shim) -> None:
    native: type[Context] = shim.own(shim.library.trt.IExecutionContext)
    execute_natively = native.execute_v2

    def run(context: Context, bindings: Addresses) -> bool:
        state = state_of(shim, context)
        if state.stale or len(bindings) < state.length_needed:
            return _fail(shim, context, bindings)
        addresses: dict[str, Address] = {tensor: bindings[index] for tensor, index in state.slots}
        for tensor in state.bindings.on_host:
            addresses[tensor] = native.get_tensor_address(context, tensor)
        in_native_order = [addresses[tensor] for tensor in state.bindings.native]
        # TensorRT-RTX 1.4 still reads the active profile's run of slots, past a shorter list's end.
        for_any_profile = in_native_order * len(state.bindings.profiles)
        return execute_natively(context, for_any_profile) or _fail(shim, context, bindings)

    def execute(self: Context, batch_size: int = 1, bindings: Addresses | None = None) -> bool:
        if bindings is None:
            raise TypeError("execute() takes batch_size and bindings")
        if batch_size != 1:
            _warn_if_ignored(shim, self, batch_size)
        return run(self, bindings)

    def execute_v2(self: Context, bindings: Addresses) -> bool:
        if not goes_by_binding(shim, self):
            return execute_natively(self, bindings)
        if report.is_recording() and state_of(shim, self).profile:
            report.hit(OWNER, "execute_v2")
        return run(self, bindings)

    shim.restore_all(OWNER, execute)
    shim.override_all(OWNER, execute_v2)


def _warn_if_ignored(shim: Shim, context: Context, batch_size: int) -> None:
    for tensor in state_of(shim, context).bindings.inputs[:1]:
        shape = tuple(shim.own(context).get_tensor_shape(tensor))
        if shape and 0 <= shape[0] < batch_size:
            say_once(
                f"batch_size={batch_size} is ignored, as it was by TensorRT 8: the batch is part "
                f"of this engine's shapes, and {tensor!r} is {shape}. The other items are not "
                "computed. Export the model with a dynamic batch axis and call set_binding_shape."
            )


def _fail(shim: Shim, context: Context, bindings: Addresses) -> bool:
    cause = _cause(shim, context, state_of(shim, context), bindings)
    say_once(f"The engine did not run, and its outputs were not written: {cause}")
    return False


def _cause(shim: Shim, context: Context, state: ContextState, bindings: Addresses) -> str:
    if len(bindings) < state.length_needed:
        return (
            f"the list has {len(bindings)} bindings, and profile {state.profile} needs "
            f"{state.length_needed}: {list(state.bindings.names[: state.length_needed])}."
        )
    for tensor in unset_inputs(shim, context):
        setter = "set_shape_input" if tensor in state.bindings.on_host else "set_binding_shape"
        return f"{setter} has not been called for {tensor!r} in profile {state.profile}."
    for tensor, index in state.slots:
        if not int(bindings[index]):
            return f"binding {index} ({tensor!r}) is null. Even an unused one now needs an address."
    return (
        "TensorRT refused, and gave the reason to its logger. The usual ones are an address that "
        "is not aligned, and a thread in which the engine's CUDA context is not current."
    )
