"""What stands in for the members of `torch.cuda`, over the simulated CUDA runtime."""

from __future__ import annotations

import contextlib
import functools
import sys
import threading
from types import SimpleNamespace
from typing import Any, Iterator

from trtcompat.testing.gpu.machine import Machine
from trtcompat.testing.gpu.modules import driver_module, runtime_module
from trtcompat.testing.unsimulated import refuse

NON_BLOCKING = 1
# The numbers of the driver's attributes.
PROPERTIES = {"major": 75, "minor": 76, "multi_processor_count": 16}


class _Current(threading.local):
    stream = 0


class Cuda:
    """Its public methods have the names and arguments that they have in `torch.cuda`."""

    def __init__(self, torch: Any, machine: Machine) -> None:
        self.torch, self.machine, self.current = torch, machine, _Current()
        self._runtime = runtime_module(machine, "cudart", "12")
        self._driver = driver_module(machine)
        self.version: int = self._runtime.CUDART_VERSION

    def members(self) -> dict[str, Any]:
        names = (name for name in vars(Cuda) if name[0] != "_" and hasattr(self.torch.cuda, name))
        classes = {
            kind.__name__: type(kind.__name__, (kind,), {"cuda": self})
            for kind in (device, device_of, Event, ExternalStream, Stream)
        }
        refusals = {
            name: functools.partial(_refuse, what)
            for name, what in (
                ("_lazy_init", "This part of torch.cuda"),
                ("CUDAGraph", "CUDAGraph"),
                ("caching_allocator_alloc", "The caching allocator"),
                ("memory_summary", "The caching allocator"),
            )
        }
        return {**{name: getattr(self, name) for name in names}, **classes, **refusals}

    def call(self, name: str, *args: Any) -> Any:
        self._runtime.cudaGetDevice()  # which starts the driver too
        api = self._runtime if name.startswith("cuda") else self._driver
        status, *results = getattr(api, name)(*args)
        if status.value:
            raise RuntimeError(f"CUDA error: {status.name}")
        return results[0] if len(results) == 1 else results

    def ordinal(self, device: Any) -> int:
        is_named = isinstance(device, (str, self.torch.device))
        index = self.torch.device(device).index if is_named else getattr(device, "idx", device)
        return self.current_device() if index is None else int(index)

    def is_available(self) -> bool:
        return self.machine.devices > 0 and not torch_is_asking()

    def init(self) -> None:
        self.current_device()

    def device_count(self) -> int:
        return self.machine.devices

    def current_device(self) -> int:
        return int(self.call("cudaGetDevice"))

    def set_device(self, device: Any) -> None:
        self.call("cudaSetDevice", self.ordinal(device))

    def is_initialized(self) -> bool:
        return self.machine.initialized and not torch_is_asking()

    def reset_peak_memory_stats(self, device: Any = None) -> None:
        """torch reports no memory as allocated."""

    reset_max_memory_allocated = reset_peak_memory_stats

    def is_bf16_supported(self, including_emulation: bool = True) -> bool:
        return True

    @contextlib.contextmanager
    def on_device(self, device: Any) -> Iterator[None]:
        before, wanted = self.current_device(), self.ordinal(device)
        if wanted in (before, -1):
            yield
            return
        self.set_device(wanted)
        try:
            yield
        finally:
            self.set_device(before)

    def synchronize(self, device: Any = None) -> None:
        with self.on_device(device):
            self.call("cudaDeviceSynchronize")

    def mem_get_info(self, device: Any = None) -> tuple[int, ...]:
        with self.on_device(device):
            return tuple(self.call("cudaMemGetInfo"))

    def get_device_name(self, device: Any = None) -> str:
        name: bytes = self.call("cuDeviceGetName", 256, self.ordinal(device))
        return name.rstrip(b"\0 ").decode()

    def get_device_capability(self, device: Any = None) -> tuple[int, ...]:
        properties = self.get_device_properties(device)
        return properties.major, properties.minor

    def get_device_properties(self, device: Any = None) -> SimpleNamespace:
        index, attribute = self.ordinal(device), self._driver.CUdevice_attribute
        found = {
            name: self.call("cuDeviceGetAttribute", attribute(number), index)
            for name, number in PROPERTIES.items()
        }
        name, (_, total) = self.get_device_name(device), self.mem_get_info(device)
        return SimpleNamespace(name=name, total_memory=total, **found)

    def current_stream(self, device: Any = None) -> Any:
        return self.torch.cuda.ExternalStream(self.current.stream)

    def default_stream(self, device: Any = None) -> Any:
        return self.torch.cuda.ExternalStream(0)

    def set_stream(self, stream: Stream) -> None:
        self.current.stream = stream.cuda_stream

    @contextlib.contextmanager
    def stream(self, stream: Stream | None) -> Iterator[None]:
        before = self.current_stream()
        self.set_stream(stream or before)
        try:
            yield
        finally:
            self.set_stream(before)


def torch_is_asking() -> bool:
    """torch itself is told no, so that it leaves CUDA's generators and caches alone."""
    return str(sys._getframe(2).f_globals.get("__name__")).startswith("torch.")


def _refuse(what: str, *args: Any, **kwargs: Any) -> None:
    raise refuse(f"{what} is not simulated for torch.")


class device:
    """A class, since torch asks `isinstance` of it."""

    cuda: Cuda

    def __init__(self, device: Any) -> None:
        self.idx = self.cuda.ordinal(device)
        self._exits = contextlib.ExitStack()

    def __enter__(self) -> None:
        self._exits.enter_context(self.cuda.on_device(self.idx))

    def __exit__(self, *exception: object) -> None:
        self._exits.close()


class device_of(device):
    def __init__(self, obj: Any) -> None:
        super().__init__(obj.get_device())


class Event:
    cuda: Cuda

    def __init__(self, enable_timing: bool = False, *options: bool, **named: bool) -> None:
        self.cuda_event = int(self.cuda.call("cudaEventCreate"))

    def record(self, stream: Stream | None = None) -> None:
        handle = stream.cuda_stream if stream else self.cuda.current.stream
        self.cuda.call("cudaEventRecord", self.cuda_event, handle)

    def wait(self, stream: Stream | None = None) -> None:
        (stream or self.cuda.current_stream()).wait_event(self)

    def synchronize(self) -> None:
        self.cuda.call("cudaEventSynchronize", self.cuda_event)

    def query(self) -> bool:
        self.synchronize()
        return True

    def elapsed_time(self, end_event: Event) -> float:
        return float(self.cuda.call("cudaEventElapsedTime", self.cuda_event, end_event.cuda_event))


class Stream:
    cuda: Cuda

    def __init__(self, device: Any = None, priority: int = 0) -> None:
        self.device = self.cuda.torch.device("cuda", self.cuda.ordinal(device))
        with self.cuda.on_device(device):
            self.cuda_stream = int(self.cuda.call("cudaStreamCreateWithFlags", NON_BLOCKING))

    def __enter__(self) -> Stream:
        self._before = self.cuda.current_stream()
        self.cuda.set_stream(self)
        return self

    def __exit__(self, *exception: object) -> None:
        self.cuda.set_stream(self._before)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Stream) and other.cuda_stream == self.cuda_stream

    def __hash__(self) -> int:
        return self.cuda_stream

    def synchronize(self) -> None:
        self.cuda.call("cudaStreamSynchronize", self.cuda_stream)

    def query(self) -> bool:
        self.synchronize()
        return True

    def record_event(self, event: Event | None = None) -> Event:
        recorded: Event = event or self.cuda.torch.cuda.Event()
        recorded.record(self)
        return recorded

    def wait_event(self, event: Event) -> None:
        self.cuda.call("cudaStreamWaitEvent", self.cuda_stream, event.cuda_event, 0)

    def wait_stream(self, stream: Stream) -> None:
        self.wait_event(stream.record_event())


class ExternalStream(Stream):
    def __init__(self, stream_ptr: int, device: Any = None) -> None:
        self.device = self.cuda.torch.device("cuda", self.cuda.ordinal(device))
        self.cuda_stream = int(stream_ptr)
