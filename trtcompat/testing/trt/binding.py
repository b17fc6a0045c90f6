"""Fresh pybind11-like classes that offer one version's names of the simulator's classes."""

from __future__ import annotations

import array
import inspect
import re
import warnings
from typing import Any, Callable

from trtcompat import catalog
from trtcompat.testing.trt.conversion import Converter, attach
from trtcompat.testing.trt.values import HostMemory
from trtcompat.testing.trt.world import settings_of
from trtcompat.testing.unsimulated import refuse

CONSTRUCTIBLE = re.compile(
    r"Builder|Dims(\d|HW)?|Logger|OnnxParser|Permutation|Profiler|Refitter|Runtime|Weights"
    r"|PluginField(Collection)?"
)
SUBCLASSED = re.compile(
    r"IErrorRecorder|ILogger|IProfiler|IOutputAllocator|IProgressMonitor|IInt8\w+"
)
# The surfaces do not say which names are methods, so unsimulated ones go by their verb.
METHOD = re.compile(
    r"(add|can|clear|create|deregister|get|is|load|mark|parse|query|register|remove|reset|set"
    r"|supports|unmark|update|build_\w+_to|serialize)(_|$)|__"
)
UNLISTED = {
    "Dims": ("__eq__", "__repr__"),
    "ParserError": ("__repr__",),
    "Permutation": ("__repr__",),
}
# A layer has a type and a kind already, so the simulator has other names for these.
HIDING = {
    "IActivationLayer.type": "function",
    "IPoolingLayer.type": "function",
    "ILoopOutputLayer.kind": "form",
    "ITripLimitLayer.kind": "form",
}
READ_ONLY_SINCE = {"IExecutionContext.active_optimization_profile": 10, "ITensor.dtype": 11}


class pybind11_type(type):
    def __call__(cls, *args: Any, **kwargs: Any) -> Any:
        instance = super().__call__(*args, **kwargs)
        if not isinstance(instance, HostMemory) and not hasattr(instance, "_native"):
            base = next(base for base in cls.__mro__ if base.__module__ == "tensorrt")
            raise TypeError(f"{base.__name__}.__init__() must be called when overriding __init__")
        return instance

    def __dir__(cls) -> list[str]:
        names = super().__dir__()
        inherited = set(dir(HostMemory)) - set(dir(object)) if issubclass(cls, HostMemory) else ()
        return [name for name in names if name not in inherited]


class pybind11_object(metaclass=pybind11_type):
    __slots__ = ("__weakref__", "_keep_alive", "_native")


class Binder(Converter):
    def add_class(
        self, name: str, members: list[str], base: str | None, native: type | None
    ) -> None:
        parent = self.classes[base] if base else pybind11_object
        namespace: dict[str, Any] = {
            "__slots__": (),
            "__module__": "tensorrt",
            "_implementation": native,
        }
        if name == "IHostMemory":
            parent = HostMemory
            namespace.update(self._host_memory_members())
        else:
            namespace["__init__"] = self._constructor(name, native)
        members = [*members, *UNLISTED.get(name, ())]
        for member in members:
            overrides = name in ("Logger", "Profiler") and hasattr(native, member)
            hiding = HIDING.get(f"{name}.{member}")
            if hiding:
                namespace[member] = self._member(name, hiding, native)
            elif member not in namespace and (overrides or not base or not hasattr(parent, member)):
                namespace[member] = self._member(name, member, native)
        self.classes[name] = pybind11_type(name, (parent,), namespace)

    def _member(self, class_name: str, name: str, native: type | None) -> Any:
        if name in LIFETIME:
            return LIFETIME[name]
        if not hasattr(native, name) and name not in settings_of(native):
            name = catalog.old_name(class_name, name)
        found = getattr(native, name, None)
        if inspect.isfunction(found):
            return self._method(found)
        annotation = found.fget.__annotations__["return"] if isinstance(found, property) else None
        annotation = annotation or settings_of(native).get(name)
        if annotation is None:
            return _unsimulated(class_name, name)
        frozen = self.world.major >= READ_ONLY_SINCE.get(f"{class_name}.{name}", 99)
        frozen |= isinstance(found, property) and found.fset is None
        return self._property(name, annotation, writable=not frozen)

    def _constructor(self, name: str, native: Any) -> Callable[..., None]:
        def __init__(wrapper: Any, *args: Any, **kwargs: Any) -> None:
            if CONSTRUCTIBLE.fullmatch(name):
                values, named = self._arguments(native.__init__, args, kwargs)
                attach(wrapper, name, native(self.world, *values, **named), (args, kwargs))
            elif SUBCLASSED.fullmatch(name):
                wrapper._native = None
            elif native:
                raise TypeError(f"tensorrt.{name}: No constructor defined!")
            else:
                raise _not_simulated(name)

        return __init__

    def _method(self, function: Any) -> Callable[..., Any]:
        def method(wrapper: Any, *args: Any, **kwargs: Any) -> Any:
            values, named = self._arguments(function, args, kwargs)
            result = getattr(_native_of(wrapper), function.__name__)(*values, **named)
            return self.to_python(function.__annotations__["return"], result, wrapper)

        method.__name__ = function.__name__
        return method

    def _property(self, name: str, annotation: str, *, writable: bool) -> property:
        def read(wrapper: Any) -> Any:
            return self.to_python(annotation, getattr(_native_of(wrapper), name), wrapper)

        def write(wrapper: Any, value: Any) -> None:
            native = _native_of(wrapper)
            if not _can_set(type(native), name):
                raise refuse(f"Assigning `{name}` of a parsed layer is not simulated.")
            setattr(native, name, self._argument(name, annotation, value))

        return property(read, write if writable else None)

    def _arguments(
        self, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> tuple[list[Any], dict[str, Any]]:
        types = function.__annotations__
        names = [name for name in types if name not in ("world", "return")]

        def convert(name: str, value: Any) -> Any:
            return self._argument(function.__name__, types.get(name, "Any"), value)

        values = [*map(convert, names, args), *args[len(names) :]]
        return values, {name: convert(name, value) for name, value in kwargs.items()}

    def _argument(self, function: str, annotation: str, value: Any) -> Any:
        try:
            return self.to_native(annotation, value)
        except TypeError:
            raise TypeError(
                f"{function}(): incompatible function arguments. Expected {annotation}, "
                f"invoked with: {value!r:.200}"
            ) from None

    def _host_memory_members(self) -> dict[str, Any]:
        return {
            "dtype": property(lambda _: self.to_python("DataType", "INT8")),
            "nbytes": property(array.array.__len__),
        }


def unsimulated_function(name: str) -> Callable[..., Any]:
    def call(*args: Any, **kwargs: Any) -> Any:
        raise _not_simulated(name)

    return call


def _unsimulated(class_name: str, name: str) -> Any:
    call = unsimulated_function(f"{class_name}.{name}")
    is_method = METHOD.match(name) or SUBCLASSED.fullmatch(class_name)
    return call if is_method else property(call, call)


def _not_simulated(name: str) -> Exception:
    return refuse(f"tensorrt.{name} exists in real TensorRT but is not simulated.")


def _can_set(native: type, name: str) -> bool:
    return name in settings_of(native) or bool(getattr(getattr(native, name, None), "fset", None))


def _native_of(wrapper: Any) -> Any:
    if not hasattr(wrapper, "_native"):
        raise TypeError(f"incompatible function arguments: {type(wrapper).__name__} as self")
    return wrapper._native


def _enter(wrapper: Any) -> Any:
    warnings.warn(
        "Context managers for TensorRT types are deprecated.", DeprecationWarning, stacklevel=1
    )
    return wrapper


LIFETIME = {
    "__enter__": _enter,
    "__exit__": lambda wrapper, *exception: None,
    "__del__": lambda wrapper: None,
}
