"""The calls that took a list of bindings, over `set_tensor_address`."""

from __future__ import annotations

from typing import Any, Sequence

from trtcompat.backends.library import Library
from trtcompat.shim import report
from trtcompat.shim.core import Shim
from trtcompat.shim.features.bindings.context_state import ContextState, state_of, states
from trtcompat.shim.features.bindings.engine import is_old
from trtcompat.shim.features.bindings.shapes import OWNER, unset_inputs
from trtcompat.shim.messages import say_once

Addresses = Sequence[Any]


def install(shim: Shim) -> None:
    _restore_asynchronous(shim)
    _restore_blocking(shim)


def _restore_asynchronous(shim: Shim) -> None:
    library = shim.library
    native = library.own(library.trt.IExecutionContext)
    set_address, enqueue = native.set_tensor_address, native.execute_async_v3
    known_state = states.by_id.get

    def execute_async_v2(
        self: Any, bindings: Addresses, stream_handle: Any, input_consumed: Any = None
    ) -> Any:
        # The hot path: a call that succeeds runs no Python function but this one.
        if input_consumed is not None:
            return enqueue_and_signal(self, bindings, stream_handle, input_consumed)
        state = known_state(id(self)) or state_of(library, self)
        if state.stale or len(bindings) < state.length_needed:
            return _fail(library, self, bindings)
        for tensor, index in state.slots:
            if not set_address(self, tensor, bindings[index]):
                return _fail(library, self, bindings)
        return enqueue(self, stream_handle) or _fail(library, self, bindings)

    def enqueue_and_signal(context: Any, bindings: Addresses, stream: Any, event: Any) -> Any:
        native.set_input_consumed_event(context, int(event))
        try:
            return execute_async_v2(context, bindings, stream)
        finally:  # the event was for one call; it now stays until it is changed
            native.set_input_consumed_event(context, 0)

    def execute_async(
        self: Any,
        batch_size: int = 1,
        bindings: Addresses | None = None,
        stream_handle: Any = None,
        input_consumed: Any = None,
    ) -> Any:
        if bindings is None or stream_handle is None:
            raise TypeError("execute_async() takes batch_size, bindings and stream_handle")
        if batch_size != 1:
            _warn_if_ignored(library, self, batch_size)
        return execute_async_v2(self, bindings, stream_handle, input_consumed)

    shim.restore_all(OWNER, execute_async_v2, execute_async)


def _restore_blocking(shim: Shim) -> None:
    library = shim.library
    native = library.own(library.trt.IExecutionContext)
    execute_natively = native.execute_v2

    def run(context: Any, bindings: Addresses) -> Any:
        state = state_of(library, context)
        if state.stale or len(bindings) < state.length_needed:
            return _fail(library, context, bindings)
        addresses = {tensor: bindings[index] for tensor, index in state.slots}
        for tensor in state.bindings.on_host:
            addresses[tensor] = native.get_tensor_address(context, tensor)
        in_native_order = [addresses[tensor] for tensor in state.bindings.native]
        # TensorRT-RTX 1.4 still reads the active profile's run of slots, past a shorter list's end.
        for_any_profile = in_native_order * len(state.bindings.profiles)
        return execute_natively(context, for_any_profile) or _fail(library, context, bindings)

    def execute(self: Any, batch_size: int = 1, bindings: Addresses | None = None) -> Any:
        if bindings is None:
            raise TypeError("execute() takes batch_size and bindings")
        if batch_size != 1:
            _warn_if_ignored(library, self, batch_size)
        return run(self, bindings)

    def execute_v2(self: Any, bindings: Addresses) -> Any:
        # An engine that other code loaded counts as old once the old API is used on its context.
        if not (states.get(self) or is_old(library.own(self).engine)):
            return execute_natively(self, bindings)
        if report.is_recording() and state_of(library, self).profile:
            report.hit(OWNER, "execute_v2")
        return run(self, bindings)

    shim.restore_all(OWNER, execute)
    shim.override_all(OWNER, execute_v2)


def _warn_if_ignored(library: Library, context: Any, batch_size: int) -> None:
    for tensor in state_of(library, context).bindings.inputs[:1]:
        shape = tuple(library.own(context).get_tensor_shape(tensor))
        if shape and 0 <= shape[0] < batch_size:
            say_once(
                f"batch_size={batch_size} is ignored, as it was by TensorRT 8: the batch is part "
                f"of this engine's shapes, and {tensor!r} is {shape}. The other items are not "
                "computed. Export the model with a dynamic batch axis and call set_binding_shape."
            )


def _fail(library: Library, context: Any, bindings: Addresses) -> bool:
    cause = _cause(library, context, state_of(library, context), bindings)
    say_once(f"The engine did not run, and its outputs were not written: {cause}")
    return False


def _cause(library: Library, context: Any, state: ContextState, bindings: Addresses) -> str:
    if len(bindings) < state.length_needed:
        return (
            f"the list has {len(bindings)} bindings, and profile {state.profile} needs "
            f"{state.length_needed}: {list(state.bindings.names[: state.length_needed])}."
        )
    for tensor in unset_inputs(library, context):
        setter = "set_shape_input" if tensor in state.bindings.on_host else "set_binding_shape"
        return f"{setter} has not been called for {tensor!r} in profile {state.profile}."
    for tensor, index in state.slots:
        if not int(bindings[index]):
            return f"binding {index} ({tensor!r}) is null. Even an unused one now needs an address."
    return (
        "TensorRT refused, and gave the reason to its logger. The usual ones are an address that "
        "is not aligned, and a thread in which the engine's CUDA context is not current."
    )
