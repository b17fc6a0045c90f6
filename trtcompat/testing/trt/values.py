"""Small value types, and the stock logger and profiler."""

from __future__ import annotations

import array
import ctypes
import operator
from typing import Any

import numpy as np

from trtcompat.dtypes import numpy_dtype
from trtcompat.testing.trt.world import DataType, Severity, Shape, World

SEVERITIES = {"INTERNAL_ERROR": "F", "ERROR": "E", "WARNING": "W", "INFO": "I", "VERBOSE": "V"}
NUMPY_TYPES = {
    "FLOAT": "float32",
    "HALF": "float16",
    "INT8": "int8",
    "INT32": "int32",
    "INT64": "int64",
    "BOOL": "bool",
    "UINT8": "uint8",
}


class Dims:
    rank: int | None = None

    def __init__(self, world: World, *shape: Any) -> None:
        if self.rank is None and len(shape) > 1:
            raise TypeError("__init__(): incompatible constructor arguments. Give one sequence.")
        lengths = shape[0] if len(shape) == 1 else shape or [0] * (self.rank or 0)
        self.lengths = [operator.index(length) for length in lengths]
        self.valid = True  # False stands for the rank of -1 that failed calls return
        if len(self.lengths) > 8 or self.rank not in (None, len(self.lengths)):
            raise ValueError(f"Input length {len(self.lengths)} does not fit {type(self).__name__}")

    def __len__(self) -> int:
        return len(self.lengths) if self.valid else -1

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice) and (index.step or 1) < 0:
            raise IndexError("Dims cannot be reversed by slicing; make it a tuple first")
        return tuple(self.lengths)[index]

    def __setitem__(self, index: Any, value: Any) -> None:
        self.lengths[index] = value

    def __eq__(self, other: Any) -> bool:
        if not isinstance(other, (tuple, list)):
            raise TypeError("__eq__(): incompatible function arguments. Compare a tuple or a list.")
        return self.lengths == list(other)

    def __repr__(self) -> str:
        return str(tuple(self.lengths))


class Dims2(Dims):
    rank = 2


class Dims3(Dims):
    rank = 3


class Dims4(Dims):
    rank = 4


class DimsHW(Dims2):
    @property
    def h(self) -> int:
        return self.lengths[0]

    @property
    def w(self) -> int:
        return self.lengths[1]


class Permutation:
    def __init__(self, world: World, order: Any = ()) -> None:
        self.order = [*map(operator.index, order), *[0] * 8][:8]

    def __len__(self) -> int:
        return len(self.order)

    def __getitem__(self, index: int) -> int:
        return self.order[index]

    def __setitem__(self, index: int, axis: int) -> None:
        self.order[index] = axis

    def __repr__(self) -> str:
        return str(tuple(self.order))


class Weights:
    def __init__(self, world: World, a: Any = None, ptr: int = 0, count: int = 0) -> None:
        if ptr:  # `a` is then the type
            dtype = numpy_dtype(a)
            data = (ctypes.c_uint8 * (count * dtype.itemsize)).from_address(ptr)
            a = np.frombuffer(memoryview(data), dtype)
        self.array = a if isinstance(a, np.ndarray) else np.empty(0, np.float32)
        types = {"bfloat16": "BF16", **{numpy: name for name, numpy in NUMPY_TYPES.items()}}
        self._dtype = types.get(self.array.dtype.name, "") if a is self.array else "FLOAT"
        if self._dtype not in world.enums["DataType"]:
            raise ValueError(f"Could not convert NumPy data type {self.array.dtype} to TensorRT")
        if not self.array.flags.c_contiguous:
            raise ValueError("Could not convert non-contiguous NumPy array to Weights.")

    @property
    def dtype(self) -> DataType:
        return self._dtype

    @property
    def size(self) -> int:
        return self.array.size

    @property
    def nbytes(self) -> int:
        return self.array.nbytes

    def __len__(self) -> int:
        return self.size

    def numpy(self) -> Any:
        return self.array.ravel()


class Logger:
    min_severity: Severity

    def __init__(self, world: World, min_severity: Severity = "WARNING") -> None:
        self.min_severity = min_severity

    def log(self, severity: Severity, msg: str) -> None:
        order = list(SEVERITIES)
        if order.index(severity) <= order.index(self.min_severity):
            print(f"[TRT] [{SEVERITIES[severity]}] {msg}")


class Profiler:
    def __init__(self, world: World) -> None:
        pass

    def report_layer_time(self, layer_name: str, ms: float) -> None:
        print(f"{layer_name}: {ms}ms")


class HostMemory(array.array):  # type: ignore[type-arg]
    """A buffer that is not `bytes`. Before Python 3.12, only a C base class can offer one."""

    __slots__ = ()
    __hash__ = object.__hash__  # type: ignore[assignment]
    __eq__ = object.__eq__
    __repr__ = object.__repr__

    def __len__(self) -> int:
        raise TypeError("object of type 'tensorrt.IHostMemory' has no len()")

    def __bool__(self) -> bool:
        return True


def make_dims(world: World, shape: Shape | None) -> Dims:
    dims = Dims(world, shape or ())
    dims.valid = shape is not None
    return dims
