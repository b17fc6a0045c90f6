"""Replacing the weights of a refittable engine."""

from __future__ import annotations

import contextlib
from typing import Any, Callable, Iterable, Mapping

import numpy as np

from trtcompat.arrays.conversion import as_host_array
from trtcompat.backends.library import Library
from trtcompat.backends.loaded import LoadedEngine
from trtcompat.backends.log import quote
from trtcompat.dtypes import Array, is_floating, numpy_dtype
from trtcompat.errors import ExecutionError, InputError

_NAMES_SHOWN = 12
_TELLS_SIZES = "Refitter.get_weights_prototype"


class Rehearsals:
    """TensorRT 8 notices weights of a wrong size only in mid-refit, so a copy takes them first."""

    def __init__(self, library: Library) -> None:
        self._library = library
        self._passed: set[tuple[str, int, str]] = set()

    def prepare(
        self, engine: Any, weights: Mapping[str, Any], load_copy: Callable[[], LoadedEngine]
    ) -> Refit:
        for keep_half in (False, True):  # nor does it tell their types
            refit = Refit(self._library, engine, weights, keep_half)
            forms = {(name, array.size, array.dtype.name) for name, array in refit.arrays.items()}
            if self._library.has(_TELLS_SIZES) or forms <= self._passed:
                return refit
            with contextlib.closing(load_copy()) as copy:
                errors = Refit(self._library, copy.native, weights, keep_half).attempt()
            if errors is None:
                self._passed |= forms
                return refit
        given = [f"{name}: {a.dtype.name} {a.shape}" for name, a in refit.arrays.items()]
        raise InputError(
            f"Some of the weights {_listed(given)} do not fit the engine. Give each in the "
            f"shape and type that it has in the ONNX model.{quote(*errors or ())}"
        )


class Refit:
    """Checks the weights as it is made. The engine changes only in `apply`."""

    def __init__(
        self, library: Library, engine: Any, weights: Mapping[str, Any], keep_half: bool
    ) -> None:
        if not library.unpatched(engine).refittable:
            raise InputError("The engine is not refittable. Build it with refittable=True.")
        if not isinstance(weights, Mapping):
            raise InputError(
                f"The weights go in a dict by name, not in a {type(weights).__name__}."
            )
        self._library = library
        self._keep_half = keep_half
        self._refitter = refitter = library.unpatched(
            library.trt.Refitter(engine, library.log.logger)
        )
        known = refitter.get_all_weights()
        if unknown := weights.keys() - set(known):
            raise InputError(
                f"The engine has no weights named {_listed(unknown)}. Use the names of the ONNX "
                f"model's initializers: {_listed(known)}."
            )
        self.arrays = {name: self._set(name, value) for name, value in weights.items()}
        """TensorRT does not copy them."""
        if missing := refitter.get_missing_weights():
            raise InputError(
                f"TensorRT has fused these weights with others. Give {_listed(missing)} too."
            )

    def _set(self, name: str, value: Any) -> Array:
        subject, trt = f"The weights {name!r}", self._library.trt
        if hasattr(value, "detach"):  # a torch parameter, on any device
            value, is_half = value.detach().cpu(), str(value.dtype) == "torch.float16"
            value = value.float() if value.is_floating_point() and not is_half else value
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
        if self._library.has(_TELLS_SIZES):
            return [self._refitter.get_weights_prototype(name).dtype]
        types = self._library.trt.DataType  # TensorRT 8 only says whether it takes a type
        given = np.asarray(value).dtype
        if not is_floating(given):
            return [types.INT32]
        return (
            [types.HALF] if self._keep_half and given == np.float16 else [types.FLOAT, types.HALF]
        )

    def attempt(self) -> list[str] | None:
        """TensorRT's errors, if it fails."""
        with self._library.log.capture() as errors:
            return None if self._refitter.refit_cuda_engine() else errors

    def apply(self) -> None:
        """No work of the engine's may be queued."""
        if (errors := self.attempt()) is not None:
            raise ExecutionError(
                "TensorRT could not refit the engine, which may now hold some of the new "
                f"weights. Load it again.{quote(*errors)}"
            )


def _listed(names: Iterable[str]) -> str:
    ordered = sorted(map(repr, names))
    rest = len(ordered) - _NAMES_SHOWN
    return ", ".join(ordered[:_NAMES_SHOWN]) + (f" and {rest} more" if rest > 0 else "")
