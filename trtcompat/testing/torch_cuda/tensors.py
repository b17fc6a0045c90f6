"""Every call of torch's, with CUDA devices turned into the CPU and back."""

from __future__ import annotations

import collections
import ctypes
import math
import weakref
from dataclasses import dataclass
from types import FunctionType
from typing import Any, Callable, Iterator

import numpy as np

from trtcompat.arrays import dlpack
from trtcompat.testing.gpu.memory import POISON
from trtcompat.testing.torch_cuda.namespace import Cuda
from trtcompat.testing.unsimulated import caller_outside, refuse

CPU = -1
KEPT_BLOCKS = 16  # of dead tensors: torch's allocator keeps memory too, and queued work may read it
# These neither touch a tensor's values nor make a new tensor, so they wait for no stream.
_DESCRIBING = frozenset(
    {"dtype", "shape", "ndim", "layout", "requires_grad", "size", "dim", "numel", "stride"}
    | {"element_size", "nbytes", "is_contiguous", "is_neg", "is_floating_point", "__len__"}
    | {"_parse_to", "untyped_storage", "storage_offset"}
)
_UNFILLED = ("empty", "empty_like", "new_empty")


@dataclass
class Placement:
    device: int
    address: int = 0  # on the simulated device, from the first time that it is asked for
    extent: tuple[int, int] = (0, 0)  # the host's address and size at that time


class Tensors:
    def __init__(self, torch: Any, cuda: Cuda) -> None:
        self._torch, self._cuda, self._active = torch, cuda, True
        # Tracers such as torch2trt patch these later, and must not see our own calls.
        self._storage, self._clone = torch.Tensor.untyped_storage, torch.Tensor.clone
        self._placements: weakref.WeakKeyDictionary[Any, Placement] = weakref.WeakKeyDictionary()
        self._dead: collections.deque[int] = collections.deque()
        self._on_device: dict[str, Callable[..., Any]] = {
            "device": lambda x: torch.device("cuda", self._device_of(x)),
            "get_device": self._device_of,
            "is_cuda": lambda x: True,
            "is_cpu": lambda x: False,
            "data_ptr": self._address_of,
            "record_stream": lambda x, stream: None,
            "numpy": self._to_numpy,
            "__array__": self._to_numpy,
            "__cuda_array_interface__": self._interface_of,
            "__dlpack_device__": lambda x: (dlpack.CUDA, self._device_of(x)),
            "__dlpack__": self._refuse_dlpack,
        }

    def retire(self) -> None:
        """A thread may outlive the simulation."""
        self._active = False

    def call(self, func: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        name = self._name_of(func)
        if not self._active or name in _DESCRIBING or func is self._torch.device:
            is_number = self._active and name == "device" and args and isinstance(args[0], int)
            return func("cuda", *args) if is_number else func(*args, **kwargs)
        if name in self._on_device and args and self._device_of(args[0]) != CPU:
            # A fake tensor that is said to be on a GPU aborts a torch that has none.
            if caller_outside("trtcompat.testing").startswith("torch._subclasses"):
                return func(*args, **kwargs)
            return self._on_device[name](*args, **kwargs)
        if name == "type" and not (args[1:] or kwargs) and self._device_of(args[0]) != CPU:
            return func(*args).replace("torch.", "torch.cuda.")
        if name == "pin_memory":
            return self._clone(args[0])
        if name in ("as_tensor", "asarray") and args and self._lends_memory(args[0]):
            args = (self._borrow(args[0]), *args[1:])
        sources = list(self._among((args, kwargs)))
        given = [x for x in sources if self._device_of(x) != CPU]
        target, args, kwargs = self._destination(name, args, kwargs)
        if given:
            self._cuda.call("cudaStreamSynchronize", self._cuda.current.stream)
        result = args[0] if name == "cuda" else func(*args, **kwargs)
        for tensor in given:
            self._notice_move(self._storage(tensor))
        if target is not None:
            result = self._moved(result, target, sources)
        elif given:
            self._place_new(result, self._device_of(given[0]), sources)
        if name in _UNFILLED and self._device_of(result) != CPU:  # the same in every run
            self._storage(result).fill_(POISON if result.is_floating_point() else 0)
        return result

    def _name_of(self, func: Any) -> str:
        if isinstance(func, FunctionType) and not func.__module__.startswith("torch."):
            patches = vars(self._torch.Tensor).items()  # a tracer's has a name of its own
            return next((name for name, member in patches if member is func), "")
        name: str = getattr(func, "__name__", "")
        if name == "__get__":  # of a property
            name = getattr(func.__self__, "fget", func.__self__).__name__
        return name

    def _destination(
        self, name: str, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> tuple[int | None, tuple[Any, ...], dict[str, Any]]:
        """The device that a call names, if any, and its arguments for the CPU."""
        device = kwargs.get("device")
        kwargs = {key: value for key, value in kwargs.items() if key != "pin_memory"}
        if name == "cuda":
            return self._cuda.ordinal(args[1] if args[1:] else device), args, kwargs
        if name == "cpu":
            return CPU, args, kwargs
        if name == "type" and args[1:] and not isinstance(args[1], self._torch.dtype):
            kind = args[1] if isinstance(args[1], str) else self._torch.typename(args[1])
            index = self.index_of("cuda" if ".cuda." in kind else "cpu")
            return index, (args[0], kind.replace(".cuda.", "."), *args[2:]), kwargs
        if name in ("to", "type_as") and args[1:]:
            if isinstance(args[1], self._torch.Tensor):
                return self._device_of(args[1]), args, kwargs
            if (index := self.index_of(args[1])) is not None:
                return index, (args[0], "cpu", *args[2:]), kwargs
        index = self.index_of(device)
        return index, args, kwargs if index is None else {**kwargs, "device": "cpu"}

    def index_of(self, device: Any) -> Any:
        """None for what names neither a GPU nor the CPU."""
        if isinstance(device, (str, self._torch.device)):
            kind = self._torch.device(device).type
            if kind != "cuda":
                return CPU if kind == "cpu" else None
        elif type(device) is not int:
            return None
        index = self._cuda.ordinal(device)
        if index >= self._cuda.device_count():
            raise RuntimeError("CUDA error: invalid device ordinal")
        return index

    def _moved(self, result: Any, target: int, sources: list[Any]) -> Any:
        """To the CPU it was no move, so torch may have given back the same memory."""
        if not isinstance(result, self._torch.Tensor) or self._device_of(result) == target:
            return result
        borrowed = not self._storage(result).resizable()  # as from a NumPy array
        if borrowed or any(self._storage_of(x) is self._storage_of(result) for x in sources):
            result = self._clone(result)
        if target != CPU:
            self.place(self._storage(result), target)
        return result

    def _place_new(self, result: Any, device: int, sources: list[Any]) -> None:
        old = [self._storage_of(source) for source in sources]
        for storage in map(self._storage_of, self._among(result)):
            if storage is not None and not any(storage is other for other in old):
                self.place(storage, device)

    def location_of(self, storage: Any) -> str | None:
        placement = self._placements.get(storage)
        return f"cuda:{placement.device}" if placement else None

    def place(self, storage: Any, device: int) -> None:
        self._placements.setdefault(storage, Placement(device))

    def _among(self, value: Any) -> Iterator[Any]:
        if isinstance(value, self._torch.Tensor):
            yield value
        elif isinstance(value, (tuple, list, dict)):
            for item in value.values() if isinstance(value, dict) else value:
                yield from self._among(item)

    def _storage_of(self, tensor: Any) -> Any:
        try:
            return self._storage(tensor)
        except (AttributeError, NotImplementedError, RuntimeError):  # a sparse or a fake one, say
            return None

    def _device_of(self, tensor: Any) -> int:
        storage = self._storage_of(tensor)
        placement = None if storage is None else self._placements.get(storage)
        return placement.device if placement else CPU

    def _address_of(self, tensor: Any) -> int:
        offset = int(tensor.storage_offset() * tensor.element_size())
        return self.start_of(self._storage(tensor)) + offset

    def start_of(self, storage: Any) -> int:
        placement, size = self._placements[storage], storage.nbytes()
        self._notice_move(storage)
        if size and not placement.address:
            while len(self._dead) > KEPT_BLOCKS:
                self._cuda.machine.memory.blocks.pop(self._dead.popleft(), None)
            with self._cuda.on_device(placement.device):
                placement.address = int(self._cuda.call("cudaMalloc", size))
            placement.extent = self._extent_of(storage)
            shared = (ctypes.c_uint8 * size).from_address(placement.extent[0])
            self._cuda.machine.memory.blocks[placement.address].data = np.frombuffer(shared, "u1")
            weakref.finalize(storage, self._outlive, placement.address).atexit = False
        return placement.address

    def _extent_of(self, storage: Any) -> tuple[int, int]:
        return self._torch._C.StorageBase.data_ptr(storage), storage.nbytes()

    def _notice_move(self, storage: Any) -> None:
        """`resize_` has freed the bytes behind the old address."""
        placement = self._placements.get(storage)
        if placement and placement.address and placement.extent != self._extent_of(storage):
            self._cuda.machine.memory.blocks.pop(placement.address, None)
            placement.address = 0

    def _outlive(self, address: int) -> None:
        """Called just before torch frees the bytes."""
        block = self._cuda.machine.memory.blocks.get(address)
        if block is not None:
            block.data = block.data.copy()
            self._dead.append(address)

    def _to_numpy(self, tensor: Any, *args: Any, force: bool = False, **kwargs: Any) -> Any:
        if not force:
            raise TypeError(
                f"can't convert cuda:{self._device_of(tensor)} device type tensor to numpy. Use "
                "Tensor.cpu() to copy the tensor to host memory first."
            )
        return self.call(self._torch.Tensor.cpu, (tensor,), {}).numpy(force=True)

    def _interface_of(self, tensor: Any) -> dict[str, Any]:
        strides = tuple(step * tensor.element_size() for step in tensor.stride())
        return {
            "shape": tuple(tensor.shape),
            "typestr": tensor.new_empty(0).numpy().dtype.str,
            "strides": None if tensor.is_contiguous() else strides,
            "data": (self._address_of(tensor), False),
            "version": 2,
        }

    def _refuse_dlpack(self, tensor: Any, **options: Any) -> None:
        raise refuse("Exporting one of torch's CUDA tensors through DLPack is not simulated.")

    def exporting(self, to_dlpack: Callable[..., Any]) -> Callable[..., Any]:
        return lambda x, **options: (self._refuse_dlpack if x.is_cuda else to_dlpack)(x, **options)

    def sharing(self, from_dlpack: Callable[..., Any]) -> Callable[..., Any]:
        def share(source: Any, **options: Any) -> Any:
            if isinstance(source, self._torch.Tensor) and source.is_cuda:
                return source.detach()
            return (
                self._borrow(source)
                if self._lends_memory(source)
                else from_dlpack(source, **options)
            )

        return share

    def _lends_memory(self, value: Any) -> bool:
        is_tensor = isinstance(value, self._torch.Tensor)
        return not is_tensor and hasattr(type(value), "__cuda_array_interface__")

    def _borrow(self, lender: Any) -> Any:
        interface = lender.__cuda_array_interface__
        shape, dtype = interface["shape"], np.dtype(interface["typestr"])
        if interface.get("strides"):
            raise refuse("Sharing a strided array with torch is not simulated.")
        self._cuda.synchronize()
        address, size = int(interface["data"][0] or 0), math.prod(shape) * dtype.itemsize
        name = lender.dtype.name if dtype.kind == "V" else dtype.name  # bfloat16 has no typestr
        data = self._cuda.machine.memory.view(address, size).view(f"i{dtype.itemsize}")
        tensor = self._torch.from_numpy(data.reshape(shape)).view(getattr(self._torch, name))
        storage = self._storage(tensor)
        extent = self._extent_of(storage)
        self._placements[storage] = Placement(self._cuda.current_device(), address, extent)
        weakref.finalize(storage, id, lender)  # which keeps the lender alive
        return tensor
