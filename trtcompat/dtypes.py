"""TensorRT's data types as NumPy's. `trt.nptype` is broken on common NumPy versions."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from trtcompat.errors import TrtCompatError
from trtcompat.extras import require

if TYPE_CHECKING:
    Array = np.ndarray[Any, np.dtype[Any]]
    DType = np.dtype[Any]
else:  # Python 3.8 cannot subscript them
    Array = np.ndarray
    DType = np.dtype

# Keyed by the name of the DataType member, since the numbers are not a contract.
_NUMPY_NAMES = {
    "FLOAT": "float32",
    "HALF": "float16",
    "INT8": "int8",
    "INT32": "int32",
    "INT64": "int64",
    "UINT8": "uint8",
    "BOOL": "bool",
}
_ML_DTYPES_NAMES = {"BF16": "bfloat16", "FP8": "float8_e4m3fn", "E8M0": "float8_e8m0fnu"}


def numpy_dtype(data_type: Any) -> DType:
    """The NumPy dtype of a `trt.DataType` member."""
    name = data_type.name
    if name in _NUMPY_NAMES:
        return np.dtype(_NUMPY_NAMES[name])
    if name in _ML_DTYPES_NAMES:
        return ml_dtype(_ML_DTYPES_NAMES[name])
    raise TrtCompatError(
        f"TensorRT's {name} has no NumPy layout. Cast the tensor to a type of whole bytes in the "
        "model, and rebuild."
    )


def ml_dtype(name: str) -> DType:
    """A type that NumPy lacks, by its name in ml_dtypes."""
    ml_dtypes = require("ml_dtypes", extra="onnx", purpose=f"A {name} tensor")
    dtype: DType = np.dtype(getattr(ml_dtypes, name))
    return dtype


def is_floating(dtype: DType) -> bool:
    """True for the floats of ml_dtypes too, whose `kind` is not always "f"."""
    return dtype.kind == "f" or dtype.name in _ML_DTYPES_NAMES.values()
