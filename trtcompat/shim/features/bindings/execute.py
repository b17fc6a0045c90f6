"""The calls that took a list of bindings, over `set_tensor_address`."""

from __future__ import annotations

from typing import Callable, Sequence

from trtcompat.backends.native import Address, Context
from trtcompat.shim import eras, report
from trtcompat.shim.core import Shim
from trtcompat.shim.features.bindings import open_version
from trtcompat.shim.features.bindings.context_state import ContextState, goes_by_binding, state_of
from trtcompat.shim.features.bindings.loaded import int32_buffers_of
from trtcompat.shim.features.bindings.shapes import OWNER, unset_inputs
from trtcompat.shim.messages import say_once

Addresses = Sequence[Address]


def apply(shim: Shim) -> None:
    _restore_asynchronous(shim)
    _restore_blocking(shim)


def _restore_asynchronous(shim: Shim) -> None:
    native: type[Context] = shim.unpatched(shim.library.trt.IExecutionContext)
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
        if not state.is_plain:
            return _enqueue_with_care(shim, self, bindings, stream_handle)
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
    native: type[Context] = shim.unpatched(shim.library.trt.IExecutionContext)
    execute_natively = native.execute_v2

    def run(context: Context, bindings: Addresses) -> bool:
        state = state_of(shim, context)
        if state.stale or len(bindings) < state.length_needed:
            return _fail(shim, context, bindings)

        def execute(addresses: dict[str, Address]) -> bool:
            if state.bindings.narrowed:  # TensorRT runs this call on a stream of its own
                int32_buffers_of(shim, context).wait(0)
            for tensor in state.bindings.on_host:
                addresses[tensor] = native.get_tensor_address(context, tensor)
            in_native_order = [addresses[tensor] for tensor in state.bindings.facts.tensors]
            # TensorRT-RTX 1.4 still reads the active profile's run of slots, past a list's end.
            return execute_natively(context, in_native_order * len(state.bindings.profiles))

        return _run_with_care(shim, context, bindings, 0, execute)

    def execute(self: Context, batch_size: int = 1, bindings: Addresses | None = None) -> bool:
        if bindings is None:
            raise TypeError("execute() takes batch_size and bindings")
        if batch_size != 1:
            _warn_if_ignored(shim, self, batch_size)
        return run(self, bindings)

    def execute_v2(self: Context, bindings: Addresses) -> bool:
        if not (goes_by_binding(shim, self) or _is_old_code_on_a_librarys_engine(shim, self)):
            return execute_natively(self, bindings)
        if report.is_recording() and state_of(shim, self).profile:
            report.hit(OWNER, "execute_v2")
        return run(self, bindings)

    shim.restore_all(OWNER, execute)
    shim.override_all(OWNER, execute_v2)


def _enqueue_with_care(shim: Shim, context: Context, bindings: Addresses, stream: Address) -> bool:
    unpatched = shim.unpatched(context)

    def execute(addresses: dict[str, Address]) -> bool:
        is_bound = all(map(unpatched.set_tensor_address, addresses, addresses.values()))
        return is_bound and unpatched.execute_async_v3(stream)

    return _run_with_care(shim, context, bindings, int(stream), execute)


def _run_with_care(
    shim: Shim,
    context: Context,
    bindings: Addresses,
    stream: int,
    execute: Callable[[dict[str, Address]], bool],
) -> bool:
    """Call `execute` with each tensor's address, if the list means what it did on TensorRT 8."""
    state = state_of(shim, context)
    if not state.is_plain:
        state.bindings.refuse_unknown_order()
        state.is_plain = not state.bindings.narrowed
    addresses = {tensor: bindings[index] for tensor, index in state.slots}
    if state.is_plain:
        return execute(addresses) or _fail(shim, context, bindings)
    open_version.check_spelling(shim, state.bindings.facts, may_be_misjudged=False)
    int32 = {tensor: int(addresses[tensor]) for tensor in state.bindings.narrowed}
    buffers = int32_buffers_of(shim, context)
    succeeded = buffers.run(context, int32, stream, lambda wide: execute({**addresses, **wide}))
    return succeeded or _fail(shim, context, bindings)


def _is_old_code_on_a_librarys_engine(shim: Shim, context: Context) -> bool:
    is_a_librarys = shim.records.engines.of(shim.unpatched(context).engine).era is None
    return is_a_librarys and eras.has_bindings(shim.state.scope.caller_era())


def _warn_if_ignored(shim: Shim, context: Context, batch_size: int) -> None:
    for tensor in state_of(shim, context).bindings.inputs[:1]:
        shape = tuple(shim.unpatched(context).get_tensor_shape(tensor))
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
    engine = shim.unpatched(shim.unpatched(context).engine)
    for tensor, index in state.slots:
        axis = engine.get_tensor_vectorized_dim(tensor)
        width = engine.get_tensor_components_per_element(tensor) if axis >= 0 else 1
        if width > 1 and shim.unpatched(context).get_tensor_shape(tensor)[axis] % width:
            return (
                f"TensorRT refused. Check that the buffer of binding {index} ({tensor!r}) has room "
                f"for its format, which pads axis {axis} to a multiple of {width}."
            )
    return (
        "TensorRT refused, and gave the reason to its logger. The usual ones are an address that "
        "is not aligned, and a thread in which the engine's CUDA context is not current."
    )
