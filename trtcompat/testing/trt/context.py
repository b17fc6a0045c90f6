"""The execution context: addresses, and the calls that run the engine."""

from __future__ import annotations

import math
import sys
import weakref
from typing import Any

from trtcompat.testing.gpu.memory import ALIGNMENT
from trtcompat.testing.gpu.status import CudaError
from trtcompat.testing.gpu.streams import Event, Work
from trtcompat.testing.trt.launching import Launch
from trtcompat.testing.trt.plan import Tensor
from trtcompat.testing.trt.queries import EngineQueries
from trtcompat.testing.trt.shapes import ShapeState
from trtcompat.testing.trt.world import (
    Address,
    IOutputAllocator,
    IProfiler,
    ProfilingVerbosity,
    Shape,
)

ENQUEUE = "IExecutionContext::enqueue"


class IExecutionContext(ShapeState):
    name: str = ""
    nvtx_verbosity: ProfilingVerbosity = "LAYER_NAMES_ONLY"
    persistent_cache_limit: int = 0
    debug_sync: bool = False
    enqueue_emits_profile: bool = True
    profiler: IProfiler | None = None
    device_memory: Address = 0

    def __init__(self, engine: EngineQueries, *, needs_scratch: bool) -> None:
        super().__init__(engine)
        self.machine = self.world.machine
        self._needs_scratch = needs_scratch
        self._allocators: dict[str, Any] = {}
        self._input_consumed = 0
        self._last: Launch | None = None

    def set_device_memory(self, memory: Address, size: int) -> None:
        self.device_memory = memory

    def update_device_memory_size_for_shapes(self) -> int:
        return self.engine.device_memory_size

    def set_tensor_address(self, name: str, memory: Address) -> bool:
        tensor = self.engine.tensor(name)
        if tensor is None:
            return False
        if memory % tensor.numpy_dtype.itemsize:
            text = f"{name}: data must be aligned on {tensor.numpy_dtype.itemsize} boundary."
            return self.log.error("IExecutionContext::setTensorAddress", text)
        self.addresses[name] = memory
        return True

    def get_tensor_address(self, name: str) -> int:
        return self.addresses.get(name, 0)

    def set_output_allocator(self, name: str, output_allocator: IOutputAllocator | None) -> bool:
        known = self.engine.get_tensor_mode(name) == "OUTPUT"
        if known:
            self._allocators[name] = output_allocator
        return known

    def get_output_allocator(self, name: str) -> IOutputAllocator | None:
        return self._allocators.get(name)

    def set_input_consumed_event(self, event: Address) -> bool:
        self._input_consumed = event
        return True

    def get_input_consumed_event(self) -> int:
        return self._input_consumed

    def report_to_profiler(self) -> bool:
        if self.profiler is None or self._last is None:
            return False
        # As in the real bindings, overriding a method of the stock class has no effect.
        profiler = self.profiler._native or self.profiler
        for layer in self.plan.layers:  # onnxruntime's time, shared out evenly
            profiler.report_layer_time(layer, self._last.milliseconds / len(self.plan.layers))
        return True

    def execute_async_v3(self, stream_handle: Address) -> bool:
        return self._enqueue(dict(self.addresses), stream_handle, self._input_consumed, 0)

    def execute_async_v2(
        self, bindings: list[Address], stream_handle: Address, input_consumed: Any = None
    ) -> bool:
        return self.execute_async(0, bindings, stream_handle, input_consumed)

    def execute_v2(self, bindings: list[Address]) -> bool:
        return self.execute(0, bindings)

    def execute_async(
        self,
        batch_size: int = 1,
        bindings: list[Address] | None = None,
        stream_handle: Address | None = None,
        input_consumed: Any = None,
    ) -> bool:
        if bindings is None or stream_handle is None:
            raise TypeError("execute_async(): incompatible function arguments")
        addresses = self._addresses_in(bindings)
        return addresses is not None and self._enqueue(
            addresses, stream_handle, input_consumed, batch_size
        )

    def execute(self, batch_size: int = 1, bindings: list[Address] | None = None) -> bool:
        if bindings is None:
            raise TypeError("execute(): incompatible function arguments")
        addresses = self._addresses_in(bindings)
        if addresses is None:
            return False
        kept = self.addresses
        if self.world.major >= 10:
            self.addresses = addresses  # shape tensors are read from the list too
        try:
            return self._enqueue(addresses, 0, None, batch_size, wait=True)
        finally:
            self.addresses = kept

    def _addresses_in(self, bindings: list[Address]) -> dict[str, int] | None:
        names = [tensor.name for tensor in self.plan.tensors]
        # From 10 on, NVIDIA's header asks for one list. TensorRT-RTX 1.4 still goes by profile.
        first = max(self.active_optimization_profile, 0) * len(names) * (self.world.major < 10)
        if len(bindings) < first + len(names):
            self.log.error(
                ENQUEUE, "Too few bindings; real TensorRT would read past the list's end"
            )
            return None
        return dict(zip(names, bindings[first:]))

    def _enqueue(
        self,
        addresses: dict[str, int],
        stream: int,
        input_consumed: Any,
        batch: int,
        *,
        wait: bool = False,
    ) -> bool:
        largest = self.plan.max_batch_size
        if largest and not 0 < batch <= largest:
            text = f"The engine has implicit batch, so it takes a batch size of 1 to {largest}."
            return self.log.error(ENQUEUE, text)
        self.put_off.clear()
        if self.would_run_stale:
            self.would_run_stale = False
            return self.log.error(
                ENQUEUE,
                "Real TensorRT 8.5 would run with the earlier shapes. After set_input_shape, call "
                "infer_shapes before get_max_output_size or get_tensor_strides.",
            )
        resolved = self.resolve()
        if resolved is None:
            return self.log.error(ENQUEUE, "Not all shapes are specified, or they do not agree.")
        if not self._has_memory(addresses):
            return False
        launch = self._last = Launch(self.machine, self.plan, resolved[0], addresses, batch)
        profiled = self.profiler is not None and (wait or self.enqueue_emits_profile)
        try:
            self._submit(launch, resolved[1], stream)
            with self.machine.exclusive():
                if input_consumed:
                    self.machine.lookup(input_consumed, Event).record(self.machine.stream(stream))
                if wait or profiled:
                    self.machine.stream(stream).synchronize()
        except CudaError as error:
            text = f"{error}: {error.detail}" if error.detail else str(error)
            return self.log.error(ENQUEUE, text, 1, "Cuda Runtime")
        return self.report_to_profiler() if profiled else True

    def _has_memory(self, addresses: dict[str, int]) -> bool:
        if self._needs_scratch and not self.device_memory:
            return self.log.error(
                ENQUEUE, "The context has no device memory. Call setDeviceMemory."
            )
        for tensor in self.plan.tensors:
            alias = tensor.aliased_input
            if alias and addresses.get(alias) != addresses.get(tensor.name):
                return self.log.error(ENQUEUE, f"{tensor.name} must have the address of {alias}.")
            if not (
                tensor.is_shape or addresses.get(tensor.name) or self._allocators.get(tensor.name)
            ):
                side = "input" if tensor.is_input else "output"
                return self.log.error(
                    ENQUEUE, f"Address is not set for {side} tensor {tensor.name}."
                )
        return True

    def _submit(self, launch: Launch, shapes: dict[str, Shape], handle: int) -> None:
        with self.machine.exclusive():
            self.machine.count("enqueue")
            if self.machine.runtime_context() is not self.engine.cuda_context:
                raise CudaError("INVALID_HANDLE", "the engine belongs to another CUDA context")
            stream = self.machine.stream(handle)
            data_dependent = self.plan.data_dependent
            if data_dependent:  # the host has to wait for the shapes, so this cannot be captured
                stream.synchronize()
                launch.compute()
                shapes = {name: array.shape for name, array in launch.results.items()}
        self._allocate_outputs(launch, shapes, handle)
        if data_dependent:
            self.found = shapes
        with self.machine.exclusive():
            stream.submit(self._work(launch.store if data_dependent else launch.run))

    def _work(self, run: Any) -> Work:
        context, changes = weakref.ref(self), self.changes

        def check_replay() -> None:
            if getattr(context(), "changes", None) != changes:
                cause = "since the capture, the execution context has changed shape or gone"
                raise CudaError("ILLEGAL_ADDRESS", cause).reported()

        return Work(run, check_replay)

    def _allocate_outputs(self, launch: Launch, shapes: dict[str, Shape], stream: int) -> None:
        for tensor in self.plan.outputs:
            name, allocator = tensor.name, self._allocators.get(tensor.name)
            if allocator is None:
                continue
            size = self._size_to_request(tensor, shapes[name])
            request = (name, launch.addresses.get(name, 0), size, ALIGNMENT)
            address = self._ask(allocator, request, stream)
            if not address:
                raise CudaError("OUT_OF_MEMORY", f"the allocator gave no memory for {name}")
            launch.addresses[name] = int(address)
            allocator.notify_shape(name, self.world.to_python("Shape", shapes[name]))

    def _size_to_request(self, tensor: Tensor, shape: Shape) -> int:
        """For indices, 8.5 asks for the last run's size, even if that is too small."""
        if tensor.holds_indices and self.world.release == (8, 5):
            last = self.found.get(tensor.name, (0,))
            return math.prod(last) * tensor.numpy_dtype.itemsize or ALIGNMENT
        return math.prod(shape) * tensor.numpy_dtype.itemsize

    def _ask(self, allocator: Any, request: tuple[Any, ...], stream: int) -> Any:
        try:
            if self.world.major >= 10 and hasattr(allocator, "reallocate_output_async"):
                return allocator.reallocate_output_async(*request, stream)
            return allocator.reallocate_output(*request)
        except Exception as error:  # the real bindings let none through
            print(f"[ERROR] Exception caught in reallocateOutput(): {error!r}", file=sys.stderr)
            return None
