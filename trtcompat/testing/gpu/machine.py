"""The state of the simulated devices, shared by the driver API, the runtime API and TensorRT."""

from __future__ import annotations

import collections
import contextlib
import functools
import gc
import itertools
import threading
from typing import Iterator, SupportsInt, TypeVar

import numpy as np

from trtcompat.testing.gpu.memory import POISON, Kind, Memory
from trtcompat.testing.gpu.status import CudaError
from trtcompat.testing.gpu.streams import Context, Stream, Work

T = TypeVar("T")


class _ThreadState(threading.local):
    def __init__(self) -> None:
        self.stack: list[Context] = []
        self.capture_mode = "GLOBAL"


class Machine:
    def __init__(self, devices: int, device_memory: int) -> None:
        self.devices = devices
        self.memory = Memory(device_memory)
        self.initialized = False
        self.calls: collections.Counter[str] = collections.Counter()
        self.objects: dict[int, object] = {}  # by handle
        self.primaries: dict[int, Context] = {}
        self._contexts: list[Context] = []
        self._thread = _ThreadState()
        self._handles = itertools.count(0x1000, 0x10)
        self._faults: dict[str, list[str]] = collections.defaultdict(list)
        self._lock = threading.RLock()

    def fail_next(self, call: str, status: str = "UNKNOWN", times: int = 1) -> None:
        """Make a driver call (by name), or TensorRT's "enqueue", fail."""
        self._faults[call] += [status] * times

    def count(self, call: str) -> None:
        self.calls[call] += 1
        if self._faults.get(call):
            raise CudaError(self._faults[call].pop(0))

    @contextlib.contextmanager
    def exclusive(self) -> Iterator[None]:
        """One call at a time. The collector rests, or a finalizer could start a second."""
        with self._lock:
            collecting = gc.isenabled()
            try:
                gc.disable()
                yield
            finally:
                if collecting:
                    gc.enable()

    def register(self, thing: object) -> int:
        handle = next(self._handles)
        self.objects[handle] = thing
        return handle

    def lookup(self, handle: SupportsInt, kind: type[T]) -> T:
        thing = self.objects.get(int(handle))
        if not isinstance(thing, kind):
            raise CudaError("INVALID_CONTEXT" if kind is Context else "INVALID_HANDLE")
        return thing

    def remove(self, handle: SupportsInt, kind: type[T]) -> T:
        thing = self.lookup(handle, kind)
        del self.objects[int(handle)]
        return thing

    def check_device(self, device: SupportsInt) -> int:
        if not 0 <= int(device) < self.devices:
            raise CudaError("INVALID_DEVICE" if self.devices else "NO_DEVICE")
        return int(device)

    @property
    def stack(self) -> list[Context]:
        return self._thread.stack

    @property
    def context(self) -> Context:
        if not self.stack:
            raise CudaError("INVALID_CONTEXT")
        if not self.stack[-1].alive:
            raise CudaError("CONTEXT_IS_DESTROYED")
        return self.stack[-1]

    def create_context(self, device: SupportsInt) -> Context:
        context = Context(self.check_device(device))
        context.handle = self.register(context)
        self._contexts.append(context)
        return context

    def destroy_context(self, context: Context) -> None:
        context.drain()
        context.alive = False
        for block in [b for b in self.memory.blocks.values() if b.context is context]:
            self.memory.free(block.address, block.kind)

    def retain_primary(self, device: SupportsInt) -> Context:
        if int(device) not in self.primaries:
            self.primaries[int(device)] = self.create_context(device)
        context = self.primaries[int(device)]
        context.alive = True
        context.retained += 1
        return context

    def runtime_context(self) -> Context:
        """The context that the runtime API, and so TensorRT, works in: it binds one if need be."""
        if not self.stack:
            self.stack.append(self.retain_primary(0))
        self.initialized = True
        return self.context

    def any_stream(self, handle: SupportsInt | None) -> Stream:
        number = int(handle or 0)
        if number in (0, 1):
            return self.context.legacy
        return self.context.per_thread if number == 2 else self.lookup(number, Stream)

    def stream(self, handle: SupportsInt | None) -> Stream:
        """A stream that may be given work now."""
        stream = self.any_stream(handle)
        if stream.context is not self.context:
            raise CudaError("INVALID_HANDLE", "the stream belongs to another context")
        return stream

    def exchange_capture_mode(self, mode: str) -> str:
        before, self._thread.capture_mode = self._thread.capture_mode, mode
        return before

    def refuse_while_capturing(self) -> None:
        """Whichever context the capture is in."""
        for stream in (s for context in self._contexts if context.alive for s in context.streams):
            if stream.capture and stream.capture.forbids_unsafe_calls(self._thread.capture_mode):
                raise stream.capture.invalidate()

    def allocate(self, size: int, kind: Kind) -> int:
        self.refuse_while_capturing()
        return self.memory.allocate(int(size), self.context, kind)

    def free(self, address: int, *kinds: Kind) -> None:
        self.refuse_while_capturing()
        block = self.memory.find(address)
        (block.context if block else self.context).drain()
        self.memory.free(address, *kinds)

    def copy(self, target: int, source: int, size: int, stream: Stream) -> None:
        """Copy in stream order. As in CUDA, pageable memory is done with on return, unless a graph
        captures the copy and so keeps its addresses."""
        memory = self.memory
        written, read = memory.any_view(target, size), memory.any_view(source, size)
        if stream.capture and (memory.is_pageable(target) or memory.is_pageable(source)):
            stream.submit(Work(functools.partial(np.copyto, written, read)))
        elif memory.is_pageable(target):
            stream.synchronize()
            written[:] = read
        elif memory.is_pageable(source):
            stream.submit(Work(functools.partial(memory.write, target, read.copy())))
        else:
            stream.submit(self._deferred_copy(target, source, size))

    def _deferred_copy(self, target: int, source: int, size: int) -> Work:
        memory = self.memory
        written, read = memory.find(target), memory.find(source)

        def on_submit() -> None:
            if written and written.pinned and not written.pending_reads:
                written.data[target - written.address :][:size] = POISON
            if read:
                read.pending_reads += 1

        def run() -> None:
            if read:
                read.pending_reads -= 1
            memory.write(target, memory.view(source, size))

        return Work(run, on_submit)
