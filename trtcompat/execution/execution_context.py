"""An execution context that is told about shapes and addresses only when they change."""

from __future__ import annotations

import math
import weakref
from functools import partial
from typing import Any, Callable, Sequence

from trtcompat.backends.callbacks import LEAST_ROOM_FOR_INDICES, output_allocator
from trtcompat.backends.loaded import LoadedEngine
from trtcompat.backends.log import quote
from trtcompat.backends.protocol import ContextAdapter, Shape
from trtcompat.cuda.failures import out_of_memory, says_out_of_memory
from trtcompat.cuda.primary_context import PrimaryContext
from trtcompat.errors import ExecutionError, InputError, OutOfMemoryError
from trtcompat.execution.call import Signature
from trtcompat.execution.graphs import guard_captures
from trtcompat.execution.ports import InputPort, Port, Route, Slot

_MOST_AXES = 8
_MOST_ELEMENTS = 2**31  # in any tensor of TensorRT 8


class ShapesRefusedError(InputError):
    """The inputs passed our checks for this profile, but not TensorRT's."""


class ExecutionContext:
    def __init__(self, loaded: LoadedEngine, stream: int, primary: PrimaryContext) -> None:
        self._library = loaded.library
        self._log = loaded.library.log
        self._stream = stream
        self._activation_bytes = 0 if self._library.can.size_nonzero else loaded.activation_bytes
        with self._log.capture() as errors:
            adapter = loaded.create_context(primary.lock, partial(guard_captures, primary))
        if adapter is None and (not errors or says_out_of_memory(*errors)):
            raise out_of_memory("creating an execution context", quote(*errors))
        if adapter is None:  # TensorRT-RTX compiles the kernels only now
            raise ExecutionError(
                f"{self._library} cannot prepare the engine to run on this GPU. Try another "
                f"precision or another release of TensorRT.{quote(*errors)}"
            )
        self._adapter: ContextAdapter = adapter
        self._kernels = loaded.kernels  # must outlive the context, which may outlive `loaded`
        self._addresses: dict[int, int] = {}
        self._allocators: dict[int, Any] = {}
        self._data_sized: dict[int, Shape] = {}
        self.signature: Signature | None = None
        self.has_run: weakref.WeakSet[Signature] = weakref.WeakSet()

    def forget(self) -> None:
        """Assume nothing about TensorRT's state, as after a call that was cut short."""
        self.signature = None
        self._addresses.clear()

    def has_profile(self) -> bool:
        return self._adapter.has_profile()

    def select_profile(self, profile: int) -> None:
        self.forget()
        with self._log.capture() as errors:
            if not self._adapter.select_profile(profile, self._stream):
                raise ExecutionError(f"TensorRT cannot select profile {profile}.{quote(*errors)}")

    def set_signature(self, signature: Signature, inputs: Sequence[InputPort]) -> None:
        self.signature = None
        with self._log.capture() as errors:
            for port in inputs:
                accepted = True
                if port.tensor.sets_shapes:
                    port.host.flat[:] = signature.values[port.name]
                    self._addresses.pop(port.index, None)
                    accepted = self._adapter.set_values(port.index, port.host)
                elif -1 in port.tensor.shape:
                    accepted = self._adapter.set_shape(port.index, port.host.shape)
                if not accepted:
                    raise _refused(signature, errors)
        self.signature = signature

    def output_shapes(self, signature: Signature) -> list[Shape]:
        with self._log.capture() as errors:
            shapes = self._adapter.output_shapes()
        if shapes is None:
            raise _refused(signature, errors)
        # After a run, TensorRT 8 reports that run's size for an output that the data sizes.
        for position, shape in enumerate(shapes):
            if -1 in shape:
                self._data_sized[position] = shape
        return [self._data_sized.get(position, shape) for position, shape in enumerate(shapes)]

    def bind(self, ports: Sequence[Port], routes: Sequence[Route]) -> None:
        for port, route in zip(ports, routes):
            address = route or port.staged_address
            if self._addresses.get(port.index) != address:
                if not self._adapter.set_address(port.index, address):
                    raise self._failure(f"take the address of {port.name!r}")
                self._addresses[port.index] = address

    def let_data_size(self, slot: Slot, largest: int) -> None:
        """Before each call, for an output whose shape depends on the data."""
        if slot.index not in self._allocators:
            buffer = slot.device
            allocator = output_allocator(self._library, lambda size: buffer.reserve(size).address)
            if not self._adapter.set_allocator(slot.index, allocator):
                raise self._failure(f"take an allocator for {slot.tensor.name!r}")
            self._allocators[slot.index] = allocator
        self._allocators[slot.index].shape = self._allocators[slot.index].error = None
        if not self._library.can.size_nonzero:
            room = max(self._room_for(slot, largest), LEAST_ROOM_FOR_INDICES)
            try:
                slot.device.reserve(room)
            except OutOfMemoryError as error:
                raise OutOfMemoryError(
                    f"{self._library} writes the output {slot.tensor.name!r} before it says how "
                    f"large it is, and the {room:,} bytes that it may take are not free on the "
                    "GPU. Lower max_runners or the profile's maximum, use TensorRT 10 or later, or "
                    "export the model with outputs of a fixed size."
                ) from error

    def _room_for(self, slot: Slot, largest: int) -> int:
        """A bound on NonZero's indices, since 8.5's `get_max_output_size` is none.

        What it searches is an input, an output, or a byte an element in the activation memory.
        """
        shape = slot.tensor.shape
        rank = math.prod(size for size in shape if size != -1)
        if slot.tensor.dtype.kind != "i" or (rank > 1 and shape[-1] != -1):
            return 0  # computed from the indices, and so asked for rightly
        indices = (rank if len(shape) > 1 else _MOST_AXES) * max(largest, self._activation_bytes)
        return slot.nbytes((min(indices, _MOST_ELEMENTS),))

    def check_room(self, slots: Sequence[Slot]) -> None:
        """Call it before the wait, which reports an overrun without its cause, or not at all."""
        for slot in slots:
            shape = self._allocators[slot.index].shape
            if shape and slot.nbytes(shape) and not slot.device.holds(slot.nbytes(shape)):
                raise ExecutionError(
                    f"{self._library} asked for less memory than the output {slot.tensor.name!r} "
                    f"of shape {shape} takes, so this call has no result, and other data on the "
                    "GPU may be overwritten. Restart the process. Use TensorRT 10 or later, or "
                    "export the model with outputs of a fixed size."
                )

    def reported_shape(self, slot: Slot) -> Shape:
        allocator = self._allocators[slot.index]
        if allocator.shape is None or allocator.error is not None:
            raise self._failure(f"report the shape of {slot.tensor.name!r}")
        self.check_room([slot])  # in case the shape came late
        shape: Shape = allocator.shape
        return shape

    def enqueue(self, stream: int = 0) -> None:
        if not self._adapter.enqueue(stream or self._stream):
            raise self._failure("run the engine")
        if self.signature is not None:
            self.has_run.add(self.signature)

    def profiled(self, profiler: Any) -> Callable[[], None]:
        """A stand-in for `enqueue` that times each layer. The stream must be idle."""

        def execute() -> None:
            if not self._adapter.execute_profiled(self._stream, profiler):
                raise self._failure("profile the engine")

        return execute

    def _failure(self, action: str) -> BaseException:
        reason = self._log.take_error()
        for allocator in self._allocators.values():
            if isinstance(allocator.error, BaseException):
                return allocator.error
        if says_out_of_memory(reason):
            return out_of_memory("running the engine", quote(reason))
        return ExecutionError(
            f"TensorRT did not {action}, so this call has no result. Check that the inputs are "
            f"valid for the model, and run `trtcompat doctor`.{quote(reason)}"
        )

    def close(self) -> None:
        self._adapter.close()
        self._kernels = None


def _refused(signature: Signature, errors: list[str]) -> ShapesRefusedError:
    given = [f"{name!r} of shape {shape}" for name, shape in signature.shapes.items()]
    given += [f"{name!r} holding {values}" for name, values in signature.values.items()]
    return ShapesRefusedError(
        f"The engine cannot take {', '.join(given)} together. Make the sizes that the model ties "
        f"to each other agree, and keep them within a profile.{quote(*errors)}"
    )
