"""Output allocators written for TensorRT 10, on 8.5 to 9."""

from __future__ import annotations

import functools
import math
from typing import Any

from trtcompat.backends.callbacks import LEAST_ROOM_FOR_INDICES
from trtcompat.backends.library import Library
from trtcompat.backends.native import Context, Dims
from trtcompat.shim.core import Shim
from trtcompat.shim.cuda import default_stream
from trtcompat.shim.messages import say_once

_INDEX_BYTES = 4


def apply(shim: Shim) -> None:
    library = shim.library
    adapter_class = _adapter_class(library)

    def set_output_allocator(self: Context, name: str, output_allocator: object) -> bool:
        unpatched = library.unpatched(self)
        if output_allocator is not None and shim.records.is_new(unpatched.engine):
            engine = library.unpatched(unpatched.engine)
            may_be_indices = engine.get_tensor_mode(name).name == "OUTPUT" and (
                engine.get_tensor_dtype(name).name == "INT32"
                and -1 in tuple(engine.get_tensor_shape(name))
            )
            output_allocator = adapter_class(output_allocator, may_be_indices)
        return unpatched.set_output_allocator(name, output_allocator)

    def get_output_allocator(self: Context, name: str) -> object:
        allocator = library.unpatched(self).get_output_allocator(name)
        return allocator.wrapped if isinstance(allocator, adapter_class) else allocator

    shim.override_all("IExecutionContext", set_output_allocator, get_output_allocator)


@functools.lru_cache(maxsize=None)
def _adapter_class(library: Library) -> Any:
    class Adapter(library.trt.IOutputAllocator):  # type: ignore[misc,name-defined]
        def __init__(self, wrapped: Any, may_be_indices: bool) -> None:
            library.trt.IOutputAllocator.__init__(self)
            self.wrapped = wrapped
            self._may_be_indices = may_be_indices
            self._asked = 0

        def reallocate_output(self, name: str, memory: int, size: int, alignment: int) -> object:
            self._asked = max(size, LEAST_ROOM_FOR_INDICES) if self._may_be_indices else size
            request = name, memory, self._asked, alignment
            if hasattr(self.wrapped, "reallocate_output_async"):
                return _on_the_default_stream(self.wrapped, request)
            return self.wrapped.reallocate_output(*request)

        def notify_shape(self, name: str, shape: Dims) -> None:
            if self._may_be_indices and math.prod(shape) * _INDEX_BYTES > self._asked:
                say_once(
                    f"{library} wrote more of the output {name!r} than it asked the allocator "
                    "for, and may have overwritten other data on the GPU. Have the allocator "
                    "return room for the largest result, whatever the size that it is given."
                )
            self.wrapped.notify_shape(name, shape)

    return Adapter


def _on_the_default_stream(allocator: Any, request: tuple[str, int, int, int]) -> object:
    """TensorRT 8 does not say which stream it is on, so the memory must be ready for any."""
    address = allocator.reallocate_output_async(*request, 0)
    default_stream.synchronize()
    return address
