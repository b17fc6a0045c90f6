"""The named-tensor calls, on plans whose order or integer widths are not the program's.

These patches cost time on each call, so they are made only once such a plan has been loaded.
"""

from __future__ import annotations

from typing import Any, Sequence

from trtcompat.backends.native import Address, Context, Engine, Member
from trtcompat.shim import eras
from trtcompat.shim.core import Shim
from trtcompat.shim.features.bindings import open_version
from trtcompat.shim.features.bindings.int32 import Int32Buffers
from trtcompat.shim.features.bindings.loaded import (
    ADDRESSES,
    QUERIES,
    facts_of,
    int32_buffers_of,
    sees_int32,
    version_for,
)
from trtcompat.shim.features.bindings.numbering import bindings_of

ENGINE, CONTEXT = "ICudaEngine", "IExecutionContext"


def apply(shim: Shim) -> None:
    if QUERIES in shim.state.needs or shim.state.binding_orders:
        _wrap_queries(shim)
    if ADDRESSES in shim.state.needs:
        _wrap_addresses(shim)
        _wrap_allocators(shim)
        _wrap_execution(shim)
        for name in ("get_tensor_shape", "infer_shapes"):
            _wrap_reader_of_shape_tensors(shim, name)


def _wrap_queries(shim: Shim) -> None:
    name_at, item_at = (shim.to_wrap(ENGINE, name) for name in ("get_tensor_name", "__getitem__"))
    dtype_of = shim.to_wrap(ENGINE, "get_tensor_dtype")
    execute = shim.to_wrap(CONTEXT, "execute_v2")

    def get_tensor_name(self: Engine, index: int) -> str:
        name: str = name_at(self, index)
        return _in_callers_order(shim, self, name)

    def __getitem__(self: Engine, key: int | str) -> object:
        found = item_at(self, key)
        is_done = isinstance(key, str) or shim.records.is_old(self)  # by the bindings feature
        return found if is_done else _in_callers_order(shim, self, found)

    def get_tensor_dtype(self: Engine, name: str) -> Member:
        facts = facts_of(shim, self)
        facts.typed.add(name)
        is_narrow = name in facts.int64 and sees_int32(shim, facts)
        dtype: Member = shim.library.trt.int32 if is_narrow else dtype_of(self, name)
        return dtype

    def execute_v2(self: Context, bindings: Sequence[Address]) -> object:
        open_version.check_call(shim, facts_of(shim, shim.unpatched(self).engine), takes_list=True)
        return execute(self, bindings)

    shim.override_all(ENGINE, get_tensor_name, __getitem__, get_tensor_dtype)
    shim.override_all(CONTEXT, execute_v2)


def _in_callers_order(shim: Shim, engine: Engine, name: str) -> str:
    """The tensor that the caller expects in the place where TensorRT lists `name`."""
    facts = facts_of(shim, engine)
    written_for = version_for(shim, facts)
    if written_for is None or name not in facts.tensors:
        return name
    if eras.has_bindings(written_for.major):
        bindings, index = bindings_of(shim, engine), facts.tensors.index(name)
        if facts.written_for is not None:
            return bindings.ask(index).tensor
        name = bindings.tensors[index]
    facts.placed.add(name)
    return name


def _converting(shim: Shim, context: Context, tensor: str) -> Int32Buffers | None:
    """The context's buffers, if the caller takes this int64 tensor for int32."""
    buffers = int32_buffers_of(shim, context)
    return buffers if tensor in buffers.facts.int64 and sees_int32(shim, buffers.facts) else None


def _wrap_addresses(shim: Shim) -> None:
    known = shim.records.contexts.by_id.get
    create = shim.to_wrap(ENGINE, "create_execution_context")
    bind, bound, room = (
        shim.to_wrap(CONTEXT, name)
        for name in ("set_tensor_address", "get_tensor_address", "get_max_output_size")
    )

    def create_execution_context(self: Engine, *args: object, **kwargs: object) -> object:
        context = create(self, *args, **kwargs)
        if context is not None and sees_int32(shim, facts_of(shim, self)):
            int32_buffers_of(shim, context).prepare(context)
        return context

    def set_tensor_address(self: Context, name: str, memory: Address) -> object:
        record = known(id(self))  # so that a tensor of another type costs no further call
        buffers = (record and record.int32) or int32_buffers_of(shim, self)
        if name not in buffers.facts.int64:
            return bind(self, name, memory)
        if not sees_int32(shim, buffers.facts):
            buffers.addresses.pop(name, None)
            return bind(self, name, memory)
        buffers.addresses[name] = int(memory)
        buffers.widen_host_values(self)
        return True

    def get_tensor_address(self: Context, name: str) -> object:
        addresses = int32_buffers_of(shim, self).addresses
        return addresses[name] if name in addresses else bound(self, name)

    def get_max_output_size(self: Context, name: str) -> object:
        size = room(self, name)
        return -(-size // 2) if size > 0 and _converting(shim, self, name) else size

    shim.override_all(ENGINE, create_execution_context)
    shim.override_all(CONTEXT, set_tensor_address, get_tensor_address, get_max_output_size)


def _wrap_allocators(shim: Shim) -> None:
    attach, attached = (
        shim.to_wrap(CONTEXT, name) for name in ("set_output_allocator", "get_output_allocator")
    )

    def set_output_allocator(self: Context, name: str, output_allocator: object) -> object:
        buffers = _converting(shim, self, name)
        if buffers is None or name not in buffers.facts.outputs:
            return attach(self, name, output_allocator)
        buffers.allocators[name] = output_allocator
        buffers.addresses.setdefault(name, 0)
        return True

    def get_output_allocator(self: Context, name: str) -> object:
        buffers = _converting(shim, self, name)
        return attached(self, name) if buffers is None else buffers.allocators.get(name)

    shim.override_all(CONTEXT, set_output_allocator, get_output_allocator)


def _wrap_execution(shim: Shim) -> None:
    known = shim.records.contexts.by_id.get
    enqueue = shim.to_wrap(CONTEXT, "execute_async_v3")

    def execute_async_v3(self: Context, stream_handle: Address) -> object:
        record = known(id(self))  # so that a plan with nothing to convert costs no further call
        buffers = (record and record.int32) or int32_buffers_of(shim, self)
        if not buffers.facts.is_checked:
            open_version.check_call(shim, buffers.facts, takes_list=False)
        if not buffers.addresses:
            return enqueue(self, stream_handle)
        return convert_and_enqueue(self, buffers, stream_handle)

    def convert_and_enqueue(context: Context, buffers: Int32Buffers, stream: Address) -> bool:
        def execute(wide: dict[str, int]) -> bool:
            is_bound = all(map(shim.unpatched(context).set_tensor_address, wide, wide.values()))
            return is_bound and bool(enqueue(context, stream))

        buffers.widen_host_values(context)
        succeeded = buffers.run(context, buffers.addresses, int(stream), execute)
        buffers.narrow_host_values()
        return succeeded

    shim.override_all(CONTEXT, execute_async_v3)


def _wrap_reader_of_shape_tensors(shim: Shim, name: str) -> None:
    read = shim.to_wrap(CONTEXT, name)

    def method(self: Context, *args: Any, **kwargs: Any) -> object:
        buffers = int32_buffers_of(shim, self)
        buffers.widen_host_values(self)
        answer = read(self, *args, **kwargs)
        buffers.narrow_host_values()
        return answer

    method.__name__ = name
    shim.override(CONTEXT, name, method)
