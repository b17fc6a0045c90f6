"""Replacing the weights of a refittable engine."""

from __future__ import annotations

from typing import Any, Iterable, Mapping

import numpy as np

from trtcompat.arrays.conversion import as_host_array
from trtcompat.backends.library import Library
from trtcompat.backends.log import quote
from trtcompat.dtypes import Array, is_floating, numpy_dtype
from trtcompat.errors import ExecutionError, InputError

_NAMES_SHOWN = 12


class Refit:
    """Checks the weights as it is made. The engine changes only in `apply`."""

    def __init__(self, library: Library, engine: Any, weights: Mapping[str, Any]) -> None:
        if not library.own(engine).refittable:
            raise InputError("The engine is not refittable. Build it with refittable=True.")
        if not isinstance(weights, Mapping):
            raise InputError(
                f"The weights go in a dict by name, not in a {type(weights).__name__}."
            )
        self._library = library
        self._refitter = refitter = library.own(library.trt.Refitter(engine, library.log.logger))
        known = refitter.get_all_weights()
        if unknown := weights.keys() - set(known):
            raise InputError(
                f"The engine has no weights named {_listed(unknown)}. Use the names of the ONNX "
                f"model's initializers: {_listed(known)}."
            )
        self._arrays = [self._set(name, value) for name, value in weights.items()]  # not copied
        if missing := refitter.get_missing_weights():
            raise InputError(
                f"TensorRT has fused these weights with others. Give {_listed(missing)} too."
            )

    def _set(self, name: str, value: Any) -> Array:
        subject, trt = f"The weights {name!r}", self._library.trt
        if hasattr(value, "detach"):  # a torch parameter, on any device
            value = value.detach().cpu()
            value = value.float() if value.is_floating_point() else value
        with self._library.log.capture() as errors:
            for data_type in self._possible_types(name, value):
                array = np.ascontiguousarray(as_host_array(value, numpy_dtype(data_type), subject))
                if array.dtype.isbuiltin == 1:
                    weights = trt.Weights(array)
                else:  # TensorRT does not read the types of ml_dtypes
                    weights = trt.Weights(data_type, array.ctypes.data, array.size)
                if self._refitter.set_named_weights(name, weights):
                    return array
        raise InputError(
            f"{subject} of shape {np.shape(value)} do not fit the engine. Give them in the shape "
            f"that they have in the ONNX model.{quote(*errors)}"
        )

    def _possible_types(self, name: str, value: Any) -> list[Any]:
        if self._library.has("Refitter.get_weights_prototype"):
            return [self._refitter.get_weights_prototype(name).dtype]
        types = self._library.trt.DataType  # TensorRT 8 only says whether it takes a type
        return [types.FLOAT, types.HALF] if is_floating(np.asarray(value).dtype) else [types.INT32]

    def apply(self) -> None:
        """No work of the engine's may be queued."""
        with self._library.log.capture() as errors:
            if not self._refitter.refit_cuda_engine():
                raise ExecutionError(
                    "TensorRT could not refit the engine, which may now hold some of the new "
                    f"weights. Load it again.{quote(*errors)}"
                )


def _listed(names: Iterable[str]) -> str:
    ordered = sorted(map(repr, names))
    rest = len(ordered) - _NAMES_SHOWN
    return ", ".join(ordered[:_NAMES_SHOWN]) + (f" and {rest} more" if rest > 0 else "")
