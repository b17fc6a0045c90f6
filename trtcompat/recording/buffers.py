"""Where the inputs and outputs of one call lie, under either of TensorRT's APIs."""

from __future__ import annotations

import ctypes
import math
import warnings
from typing import Any, Callable, Iterator, Mapping, NamedTuple

import numpy as np

from trtcompat.backends.library import Library
from trtcompat.dtypes import Array, DType, numpy_dtype
from trtcompat.recording.caller import Caller
from trtcompat.shim.installation import bindings_shown


class Launch(NamedTuple):
    """The arguments of a call."""

    bindings: list[int] | None
    stream: int
    batch_size: int

    @classmethod
    def of(cls, arguments: Mapping[str, Any]) -> Launch:
        bindings = arguments.get("bindings")
        return cls(
            None if bindings is None else list(map(int, bindings)),
            int(arguments.get("stream_handle", 0)),
            int(arguments.get("batch_size", 1)),
        )


class Buffer(NamedTuple):
    name: str
    dtype: DType
    """As the program sees it."""
    stored_as: DType
    shape: tuple[int, ...]
    address: int
    layout: str
    values: Array | None = None
    """If they are on the host."""

    @property
    def problem(self) -> str:
        """Why its values cannot be read; empty if they can."""
        if min(self.shape, default=0) < 0:
            return "its shape is not known"
        return "" if self.layout == "LINEAR" else f"it has the format {self.layout}"


class ContextNotes:
    """What an execution context was told, and does not tell."""

    def __init__(self) -> None:
        self.order: dict[str, None] = {}
        """The tensors, as the program first gave each an address."""
        self.addresses: dict[str, int] = {}
        self.shapes: dict[str, tuple[int, ...]] = {}
        """These two are of the outputs that have an allocator."""

    def bound(self, name: str, memory: Any) -> None:
        self.order[name] = None

    def allocated(self, name: str, output_allocator: Any) -> None:
        self.order[name] = None
        self.addresses.pop(name, None)
        self.shapes.pop(name, None)
        for method in ("reallocate_output", "reallocate_output_async", "notify_shape"):
            # Only Python's own: TensorRT takes any other for an override that must be called.
            if hasattr(getattr(type(output_allocator), method, None), "__code__"):
                setattr(output_allocator, method, self._listening(output_allocator, method))

    def _listening(self, allocator: Any, method: str) -> Callable[..., Any]:
        answer = getattr(allocator, method)
        if getattr(answer, "notes", None) is self:
            return answer  # type: ignore[no-any-return]

        def listen(name: str, *arguments: Any) -> Any:
            result = answer(name, *arguments)
            if method == "notify_shape":
                self.shapes[name] = tuple(arguments[0])
            else:
                self.addresses[name] = int(result or 0)
            return result

        listen.notes = self  # type: ignore[attr-defined]
        return listen


def buffers_of(
    library: Library,
    context: Any,
    launch: Launch,
    notes: ContextNotes,
    caller: Caller,
    inputs: bool,
) -> list[Buffer]:
    """The inputs or the outputs, in the order in which the program bound them."""
    unpatched = library.unpatched(context)
    if launch.bindings is not None and library.can.bindings:
        # 8.5 to 9 warn on each binding call, and `catch_warnings` is not safe among threads.
        warnings.filterwarnings("ignore", "", DeprecationWarning, r"trtcompat\.recording\.")
        return list(_numbered(library, unpatched, launch, inputs))
    buffers = {buffer.name: buffer for buffer in _named(library, unpatched, launch, notes, inputs)}
    order = list({**notes.order, **buffers} if launch.bindings is None else buffers)
    shown = bindings_shown(library, unpatched.engine) if caller.is_shimmed_list else None
    if shown is not None:
        order = list(shown.tensors)
    for name, buffer in buffers.items():
        if caller.sees_int32 and buffer.dtype == np.int64:
            buffers[name] = buffer._replace(dtype=np.dtype(np.int32))
    return [buffers[name] for name in order if name in buffers]


def _numbered(library: Library, context: Any, launch: Launch, inputs: bool) -> Iterator[Buffer]:
    engine = library.unpatched(context.engine)
    width = engine.num_bindings // max(engine.num_optimization_profiles, 1)
    first = max(context.active_optimization_profile, 0) * width
    implicit = engine.has_implicit_batch_dimension
    for index, slot in enumerate(range(first, first + width)):
        if engine.binding_is_input(slot) != inputs:
            continue
        dtype, values = numpy_dtype(engine.get_binding_dtype(slot)), None
        if implicit:
            shape = (launch.batch_size, *engine.get_binding_shape(slot))
        else:
            shape = tuple(context.get_binding_shape(slot))
        if engine.is_shape_binding(slot):
            values = np.array(context.get_shape(slot), dtype).reshape(shape)
        name, layout = engine.get_binding_name(index), engine.get_binding_format(slot).name
        yield Buffer(name, dtype, dtype, shape, (launch.bindings or [])[slot], layout, values)


def _named(
    library: Library, context: Any, launch: Launch, notes: ContextNotes, inputs: bool
) -> Iterator[Buffer]:
    engine = library.unpatched(context.engine)
    for index in range(engine.num_io_tensors):
        name = engine.get_tensor_name(index)
        if (engine.get_tensor_mode(name).name == "INPUT") != inputs:
            continue
        dtype, values = numpy_dtype(engine.get_tensor_dtype(name)), None
        shape = notes.shapes.get(name) or tuple(context.get_tensor_shape(name))
        if launch.bindings is None:
            address = notes.addresses.get(name) or context.get_tensor_address(name)
        else:
            address = launch.bindings[index]
        if address and engine.get_tensor_location(name).name == "HOST" and -1 not in shape:
            data = ctypes.string_at(address, math.prod(shape) * dtype.itemsize)
            values = np.frombuffer(data, dtype).reshape(shape)
        layout = engine.get_tensor_format(name).name
        yield Buffer(name, dtype, dtype, shape, address, layout, values)
