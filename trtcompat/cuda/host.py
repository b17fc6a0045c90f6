"""Seeing raw addresses as Python objects."""

from __future__ import annotations

import ctypes

import numpy as np

from trtcompat.dtypes import Array, DType

_WRITABLE = 0x200
# Prototypes of our own, since the attributes of ctypes.pythonapi are shared by every library.
_memoryview_of = ctypes.PYFUNCTYPE(
    ctypes.py_object, ctypes.c_void_p, ctypes.c_ssize_t, ctypes.c_int
)(("PyMemoryView_FromMemory", ctypes.pythonapi))
_add_reference = ctypes.PYFUNCTYPE(None, ctypes.py_object)(("Py_IncRef", ctypes.pythonapi))


def host_bytes(address: int, nbytes: int) -> memoryview:
    view: memoryview = _memoryview_of(address, nbytes, _WRITABLE)
    return view


def address_of(array: Array) -> int:
    """Of a C-contiguous array. `array.ctypes.data` takes several times as long."""
    try:
        return ctypes.addressof(ctypes.c_char.from_buffer(array))  # type: ignore[arg-type]
    except (TypeError, ValueError, BufferError):  # read-only, empty, or a type from ml_dtypes
        return array.ctypes.data


class _Region:
    def __init__(self, address: int, nbytes: int, owner: object) -> None:
        self.owner = owner
        self.__array_interface__ = {
            "version": 3,
            "data": (address, False),
            "shape": (nbytes,),
            "typestr": "|u1",
        }


def array_at(address: int, shape: tuple[int, ...], dtype: DType, owner: object) -> Array:
    """An array over the address, which keeps `owner` alive. Reads no memory."""
    nbytes = dtype.itemsize * int(np.prod(shape, dtype=np.int64))
    return np.asarray(_Region(address, nbytes, owner)).view(dtype).reshape(shape)


def leak(value: object) -> None:
    """Keep an object's destructor from ever running, at interpreter exit too."""
    _add_reference(value)
