"""Running an engine that has int64 tensors on a program's int32 buffers.

TensorRT 8 narrowed a model's int64 inputs and outputs, and later versions keep them. The engine is
given int64 buffers of ours, and kernels on the program's stream convert to and from those.
"""

from __future__ import annotations

import ctypes
import math
import weakref
from functools import cached_property
from typing import Any, Callable, Mapping

import numpy as np

from trtcompat.backends.library import Library
from trtcompat.backends.native import Context, Dims
from trtcompat.cuda.callers_driver import callers_driver
from trtcompat.cuda.driver import Driver
from trtcompat.cuda.int_widths import IntConverter
from trtcompat.dtypes import Array, DType
from trtcompat.errors import ExecutionError
from trtcompat.shim import messages
from trtcompat.shim.features.bindings.plan_facts import PlanFacts

_ALIGNMENT = 256


def aligned_zeros(count: int, dtype: DType) -> Array:
    """Host memory for a shape tensor."""
    size = count * dtype.itemsize
    memory = np.zeros(size + _ALIGNMENT, np.uint8)
    start = -memory.ctypes.data % _ALIGNMENT
    return memory[start : start + size].view(dtype)


class Int32Buffers:
    """Of one execution context, to which it must not refer."""

    def __init__(self, library: Library, context: Context, facts: PlanFacts) -> None:
        self._library, self.facts = library, facts
        self._positions = {tensor: position for position, tensor in enumerate(facts.int64)}
        #: What the program gave `set_tensor_address` and `set_output_allocator`.
        self.addresses: dict[str, int] = {}
        self.allocators: dict[str, Any] = {}
        self._on_host: dict[str, Array] = {}
        self._go_betweens: dict[str, Any] = {}
        self._context = weakref.ref(context)

    @cached_property
    def _converter(self) -> IntConverter:
        driver = callers_driver()
        converter = IntConverter(driver, len(self._positions))
        weakref.finalize(self._context(), self._finish, driver, converter.buffer(0, 1))
        return converter

    def prepare(self, context: Context) -> None:
        """Allocate what is known by now, since a first call may be captured into a graph."""
        for tensor, position in self._positions.items():
            count = self._count(context, tensor)
            if count is not None and tensor not in self.facts.on_host:
                self._converter.buffer(position, count)

    def widen_host_values(self, context: Context) -> None:
        """Bind copies of the program's shape tensors, whose values may change at any time."""
        for tensor in self.facts.on_host & self.addresses.keys():
            engine = self._library.unpatched(self._library.unpatched(context).engine)
            count, address = math.prod(engine.get_tensor_shape(tensor)), self.addresses[tensor]
            if tensor not in self._on_host:
                self._on_host[tensor] = aligned_zeros(count, np.dtype(np.int64))
            wide = self._on_host[tensor]
            if address and tensor not in self.facts.outputs:
                wide[:] = (ctypes.c_int32 * count).from_address(address)
            self._library.unpatched(context).set_tensor_address(
                tensor, address and wide.ctypes.data
            )

    def narrow_host_values(self) -> None:
        for tensor, wide in self._on_host.items():
            if tensor in self.facts.outputs and self.addresses[tensor]:
                narrow = wide.astype(np.int32)
                if (narrow != wide).any():
                    raise ExecutionError(_describe_misfit(tensor, wide[narrow != wide][0]))
                ctypes.memmove(self.addresses[tensor], narrow.ctypes.data, narrow.nbytes)

    def run(
        self,
        context: Context,
        addresses: Mapping[str, int],
        stream: int,
        execute: Callable[[dict[str, int]], bool],
    ) -> bool:
        """Call `execute` with our buffers for those of `addresses`, converting around it."""
        self._refuse_misfits()  # of a graph that was replayed since the last call
        wide = {
            tensor: self._stand_in(context, tensor, address, stream)
            for tensor, address in addresses.items()
            if tensor not in self.facts.on_host
        }
        if not execute(wide):
            return False
        outputs = [tensor for tensor in self.facts.outputs if tensor in wide]
        for tensor in outputs:
            target, count = addresses[tensor], self._count(context, tensor)
            go_between = self._go_betweens.get(tensor)
            if go_between is not None:
                target, count = go_between.target, go_between.count if count is None else count
            self._converter.narrow(self._positions[tensor], target, count or 0, stream)
        if outputs:  # only now is it known whether they fit
            self._converter.wait(stream)
            self._refuse_misfits()
        return True

    def wait(self, stream: int) -> None:
        self._converter.wait(stream)

    def _stand_in(self, context: Context, tensor: str, address: int, stream: int) -> int:
        position, count = self._positions[tensor], self._count(context, tensor)
        allocator = self.allocators.get(tensor)
        if not address and allocator is None:
            return 0  # TensorRT refuses it, as it would have
        if tensor not in self.facts.outputs:
            return self._converter.widen(position, address, count or 0, stream)
        if count is None or allocator is not None or tensor in self._go_betweens:
            if tensor not in self._go_betweens:
                self._go_betweens[tensor] = _go_between(self._library, self._converter, position)
                self._library.unpatched(context).set_output_allocator(
                    tensor, self._go_betweens[tensor]
                )
            self._go_betweens[tensor].serve(allocator, address)
        return self._converter.buffer(position, count or 0)

    def _count(self, context: Context, tensor: str) -> int | None:
        """None while the shape is unset, or if it depends on the data."""
        shape = tuple(self._library.unpatched(context).get_tensor_shape(tensor))
        return None if -1 in shape else math.prod(shape)

    def _misfits(self) -> list[str]:
        found = (
            (tensor, self._converter.take_misfit(at)) for tensor, at in self._positions.items()
        )
        return [_describe_misfit(tensor, value) for tensor, value in found if value]

    def _refuse_misfits(self) -> None:
        for misfit in self._misfits():
            raise ExecutionError(misfit)

    def _finish(self, driver: Driver, some_buffer: int) -> None:
        if driver.device_of(some_buffer) is not None:  # else it all went with the CUDA context
            for misfit in self._misfits():
                messages.say(misfit)
            self._converter.close()
        del self._converter
        self._go_betweens.clear()


def _describe_misfit(tensor: str, value: int) -> str:
    return (
        f"The output {tensor!r} holds {value}, which does not fit the int32 buffer of a script for "
        "TensorRT 8. Give it an int64 buffer, and run the script with --written-for 9."
    )


def _go_between(library: Library, converter: IntConverter, position: int) -> Any:
    """An output allocator that gives the engine our buffer, and asks the program's for half."""

    class GoBetween(library.trt.IOutputAllocator):  # type: ignore[misc,name-defined]
        def serve(self, allocator: Any, address: int) -> None:
            self.allocator, self.target, self.count = allocator, address, 0

        def reallocate_output(self, name: str, memory: int, size: int, alignment: int) -> int:
            if self.allocator is not None:
                half = -(-size // 2)
                self.target = int(
                    self.allocator.reallocate_output(name, self.target, half, alignment)
                )
            return self.target and converter.buffer(position, -(-size // 8))

        def notify_shape(self, name: str, shape: Dims) -> None:
            self.count = math.prod(shape)
            if self.allocator is not None:
                self.allocator.notify_shape(name, shape)

    return GoBetween()
