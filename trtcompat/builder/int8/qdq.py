"""Quantize and dequantize layers: symmetric, and with one scale or one for each channel."""

from __future__ import annotations

from typing import Any

import numpy as np

from trtcompat.builder.editor import NetworkEditor
from trtcompat.dtypes import Array, numpy_dtype

INT8_MAX = 127


def quantize(
    editor: NetworkEditor, tensor: Any, dtype: Any, scale: float | Array, axis: int = 0
) -> Any:
    """From `dtype` to INT8."""
    steps = _constant(editor, scale, dtype)
    return _add(editor, "add_quantize", tensor, steps, axis, editor.types.INT8)


def dequantize(
    editor: NetworkEditor, tensor: Any, dtype: Any, scale: float | Array, axis: int = 0
) -> Any:
    """From INT8 to `dtype`."""
    return _add(editor, "add_dequantize", tensor, _constant(editor, scale, dtype), axis, dtype)


def through_int8(
    editor: NetworkEditor, tensor: Any, dtype: Any, scale: float | Array, axis: int = 0
) -> Any:
    """The pair from which TensorRT makes an INT8 kernel for the reader."""
    return dequantize(editor, quantize(editor, tensor, dtype, scale, axis), dtype, scale, axis)


def _constant(editor: NetworkEditor, scale: float | Array, dtype: Any) -> Any:
    # TensorRT takes only positive scales, and a pruned channel is all zeros.
    numbers = numpy_dtype(dtype)
    least = 2.0**-24 if numbers == np.float16 else np.finfo(np.float32).tiny
    values = np.maximum(np.atleast_1d(scale), least).astype(numbers)
    return editor.unpatched(editor.network.add_constant(np.shape(scale), values)).get_output(0)


def _add(editor: NetworkEditor, method: str, tensor: Any, steps: Any, axis: int, dtype: Any) -> Any:
    result_type = (dtype,) if editor.strongly_typed else ()
    layer = editor.unpatched(getattr(editor.network, method)(tensor, steps, *result_type))
    layer.axis = axis
    return layer.get_output(0)
