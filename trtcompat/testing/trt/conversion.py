"""Arguments and results cross between the user's objects and the simulator's by annotation."""

from __future__ import annotations

import weakref
from typing import Any, Callable

import numpy as np

from trtcompat.testing.gpu.machine import Machine
from trtcompat.testing.surfaces import Surface
from trtcompat.testing.trt.enums import make_enum
from trtcompat.testing.trt.values import DimsHW, Permutation, Weights, make_dims
from trtcompat.testing.trt.world import World


def _integer(value: Any) -> int:
    if isinstance(value, float) or not (hasattr(value, "__int__") or hasattr(value, "__index__")):
        raise TypeError
    return int.__index__(value) if isinstance(value, int) else int(value)


def _address(value: Any) -> int:
    if _integer(value) < 0:
        raise TypeError
    return int(value)


def _text(value: Any) -> str:
    if not isinstance(value, (str, bytes)):
        raise TypeError
    return value if isinstance(value, str) else value.decode()


def _none(value: Any) -> None:
    if value is not None:
        raise TypeError


# TensorRT 8.4's names for these enums.
_EARLIER_NAMES = {"InterpolationMode": "ResizeMode", "SampleMode": "SliceMode"}
_PLAIN: dict[str, Callable[[Any], Any]] = {
    "int": _integer,
    "Address": _address,
    "float": float,
    "bool": bool,
    "str": _text,
    "bytes": lambda value: bytes(memoryview(value)),
    "Shape": lambda value: tuple(_integer(length) for length in value),
    "PlaneShape": lambda value: tuple(_integer(length) for length in value),
    "AxisOrder": lambda value: (*map(_integer, value), *[0] * 8)[:8],
    "tuple[float, float]": lambda value: tuple(map(float, value)),
    "None": _none,
    "Any": lambda value: value,
}


class Converter:
    def __init__(self, surface: Surface, machine: Machine) -> None:
        self.world = World(surface, machine, self.to_python)
        # Logger.Severity and ILogger.Severity are one enum.
        self._values = {name.rpartition(".")[2]: values for name, values in surface.enums.items()}
        self.enums = {name: make_enum(name, values) for name, values in self._values.items()}
        for name, earlier in _EARLIER_NAMES.items():
            if earlier in self.enums:
                self._values.setdefault(name, self._values[earlier])
                self.enums[earlier] = self.enums.setdefault(name, self.enums[earlier])
        self.classes: dict[str, Any] = {}

    def to_native(self, annotation: str, value: Any) -> Any:
        """Raises TypeError where pybind11 would find no overload."""
        if annotation in _PLAIN:
            return _PLAIN[annotation](value)
        first, _, others = annotation.partition(" | ")
        if others:
            try:
                return self.to_native(first, value)
            except TypeError:
                return self.to_native(others, value)
        if annotation == "WeightsArray":
            return self._weights(value)
        if annotation.startswith("list["):
            if not hasattr(value, "__getitem__") or isinstance(value, (str, dict)):
                raise TypeError
            return [self.to_native(annotation[5:-1], item) for item in value]
        if not isinstance(value, self.enums.get(annotation) or self.classes.get(annotation, ())):
            raise TypeError
        if annotation in self.enums:
            names = (
                name for name, known in self._values[annotation].items() if known == int(value)
            )
            name = next(names, "???")
            return "STRICT_BOUNDS" if (annotation, name) == ("SampleMode", "DEFAULT") else name
        return value._native if self.classes[annotation]._implementation else value

    def _weights(self, value: Any) -> Any:
        if isinstance(value, self.classes["Weights"]):
            return value._native.numpy()
        if not isinstance(value, np.ndarray):
            raise TypeError
        try:
            return Weights(self.world, value).numpy()
        except ValueError:
            raise TypeError from None

    def to_python(self, annotation: str, value: Any, parent: Any = None) -> Any:
        kind = annotation if annotation.endswith("]") else annotation.partition(" | ")[0]
        if kind == "Shape":
            return self.wrap("Dims", make_dims(self.world, value))
        if kind == "PlaneShape":
            return self.wrap("DimsHW", DimsHW(self.world, value if len(value) == 2 else (0, 0)))
        if kind == "AxisOrder":
            return self.wrap("Permutation", Permutation(self.world, value))
        if value is None or kind in _PLAIN or kind == "WeightsArray":
            return value
        if kind.startswith("tuple["):
            return tuple(map(self.to_python, kind[6:-1].split(", "), value))
        if kind.startswith("list["):
            return [self.to_python(kind[5:-1], item, parent) for item in value]
        if kind in self.enums:
            return self.enums[kind](self._values[kind].get(value, 0))
        if kind == "IHostMemory":
            return self.classes[kind]("B", value)
        return self.wrap(kind, value, parent) if self.classes[kind]._implementation else value

    def wrap(self, class_name: str, native: Any, parent: Any = None) -> Any:
        """The one wrapper of `native` in this class. It keeps `parent` alive."""
        wrapper = vars(native).get("_wrappers", {}).get(class_name, lambda: None)()
        was_cast = class_name == "ILayer" and type(wrapper) is not self.classes[class_name]
        if wrapper is None or was_cast:
            wrapper = object.__new__(self.classes[class_name])
            attach(wrapper, class_name, native, parent)
        return wrapper


def attach(wrapper: Any, class_name: str, native: Any, keep_alive: Any) -> None:
    wrapper._native, wrapper._keep_alive = native, keep_alive
    vars(native).setdefault("_wrappers", {})[class_name] = weakref.ref(wrapper)
