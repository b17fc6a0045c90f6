"""Reading and writing DLPack capsules."""

from __future__ import annotations

import ctypes
from typing import Any

import numpy as np

from trtcompat.cuda.host import array_at
from trtcompat.dtypes import DType, ml_dtype

CUDA = 2
CUDA_MANAGED = 13
NO_WAIT = -1  # in place of a stream

_KINDS = {0: "i", 1: "u", 2: "f", 5: "c", 6: "b"}
_ML_DTYPES = {4: "bfloat16", 10: "float8_e4m3fn", 14: "float8_e8m0fnu"}

_capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


class DLTensor(ctypes.Structure):
    _fields_ = (
        ("data", ctypes.c_size_t),
        ("device_type", ctypes.c_int32),
        ("device_id", ctypes.c_int32),
        ("ndim", ctypes.c_int32),
        ("code", ctypes.c_uint8),
        ("bits", ctypes.c_uint8),
        ("lanes", ctypes.c_uint16),
        ("shape", ctypes.POINTER(ctypes.c_int64)),
        ("strides", ctypes.POINTER(ctypes.c_int64)),
        ("byte_offset", ctypes.c_uint64),
    )


def tensor_in(capsule: Any) -> DLTensor:
    """Valid while the capsule lives. It stays unconsumed, so it frees the tensor itself."""
    return DLTensor.from_address(_capsule_pointer(capsule, b"dltensor"))


def dtype_of(tensor: DLTensor) -> DType:
    code = tensor.code
    if tensor.lanes == 1 and code in _KINDS:
        return np.dtype(f"{_KINDS[code]}{tensor.bits // 8}")
    if tensor.lanes == 1 and code in _ML_DTYPES:
        return ml_dtype(_ML_DTYPES[code])
    return np.dtype("V1")  # equal to no tensor's type


def export(address: int, shape: tuple[int, ...], dtype: DType, device: int, owner: object) -> Any:
    """A capsule that keeps `owner` alive.

    NumPy makes it, over an array that is never read, and we correct the device and type. That
    gives it a deleter in C, which is safe in any thread and at interpreter exit.
    """
    if not hasattr(np.ndarray, "__dlpack__"):
        raise BufferError(
            f"DLPack needs NumPy 1.22, and this is {np.__version__}. Share the array through "
            "__cuda_array_interface__: torch.as_tensor(array, device='cuda')."
        )
    capsule = array_at(address, shape, np.dtype(f"u{dtype.itemsize}"), owner).__dlpack__()
    tensor = tensor_in(capsule)
    tensor.device_type, tensor.device_id = CUDA, device
    codes = {name: code for table in (_KINDS, _ML_DTYPES) for code, name in table.items()}
    tensor.code = codes[dtype.name] if dtype.name in codes else codes[dtype.kind]
    return capsule
