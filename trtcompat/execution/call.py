"""Checking a call's arguments before any of them reaches TensorRT."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, Collection, Union

import numpy as np

from trtcompat.arrays.conversion import as_host_array
from trtcompat.arrays.device_view import DeviceView, view_on_device
from trtcompat.backends.protocol import EngineAdapter, Shape, Tensor
from trtcompat.cuda.driver import LEGACY_STREAM
from trtcompat.cuda.provider import Provider
from trtcompat.dtypes import Array
from trtcompat.errors import InputError
from trtcompat.execution.profile_choice import ProfileChoice

Value = Union[Array, DeviceView]
_SIGNATURES_KEPT = 4096


class Signature:
    """One combination of input shapes that was found valid. Compared by identity."""

    __slots__ = ("__weakref__", "outputs", "profiles", "shapes", "values")

    def __init__(
        self, shapes: dict[str, Shape], values: dict[str, Shape], profiles: tuple[int, ...]
    ) -> None:
        self.shapes = shapes
        self.values = values
        """What the inputs that set shapes hold."""
        self.profiles = profiles
        self.outputs: list[Shape] | None = None
        """Known once a runner has met the signature. A size that the data decides is -1."""


class Call:
    """Checked arguments, and later the outcome."""

    __slots__ = ("detached", "inputs", "on_device", "outcome", "signature", "targets")

    def __init__(
        self, signature: Signature, inputs: list[Value], targets: dict[str, Value], on_device: bool
    ) -> None:
        self.signature = signature
        self.inputs = inputs
        self.targets = targets
        self.on_device = on_device
        self.detached = False
        """The caller goes on while it runs, and may overwrite the inputs."""
        self.outcome: dict[str, Any] | Exception | None = None


class CallReader:
    def __init__(self, adapter: EngineAdapter, provider: Provider) -> None:
        self.profiles = ProfileChoice(adapter)
        self._provider = provider
        self._inputs = [tensor for tensor in adapter.tensors if tensor.is_input]
        self._outputs = {tensor.name: tensor for tensor in adapter.tensors if not tensor.is_input}
        self._signatures: dict[tuple[Shape, ...], Signature] = {}

    def read(
        self, feeds: Any, out: Any = None, on_device: bool = False, stream: int = LEGACY_STREAM
    ) -> Call:
        if type(feeds) is not dict or len(feeds) != len(self._inputs):
            self._check_input_names(feeds)
        inputs = []
        key: tuple[Shape, ...] = ()
        for tensor in self._inputs:
            value = feeds.get(tensor.name)
            if type(value) is not np.ndarray or value.dtype is not tensor.dtype:
                value = self._read_input(feeds, tensor, stream)
            inputs.append(value)
            key += (value.shape, _contents(value)) if tensor.sets_shapes else (value.shape,)
        signature = self._signatures.get(key) or self._add_signature(key, inputs)
        targets = {} if out is None else self._read_targets(out, stream)
        return Call(signature, inputs, targets, on_device)

    def _check_input_names(self, feeds: Any) -> None:
        names = [tensor.name for tensor in self._inputs]
        _check_names(feeds, names, "input")
        missing = [name for name in names if name not in feeds]
        if missing:
            raise InputError(f"Missing input {_listed(missing)}. The inputs are {_listed(names)}.")

    def _read_input(self, feeds: Any, tensor: Tensor, stream: int) -> Value:
        if tensor.name not in feeds:
            self._check_input_names(feeds)
        value = feeds[tensor.name]
        subject = f"Input {tensor.name!r}"
        view = view_on_device(value, self._provider, subject, stream)
        if view is None:
            return as_host_array(value, tensor.dtype, subject)
        if tensor.sets_shapes or tensor.on_host:
            raise InputError(f"{subject} is read on the host. Pass it as a NumPy array.")
        _check_dtype(view, tensor, subject)
        return view

    def _add_signature(self, key: tuple[Shape, ...], inputs: list[Value]) -> Signature:
        pairs = list(zip(self._inputs, inputs))
        shapes = {tensor.name: value.shape for tensor, value in pairs}
        values = {tensor.name: _contents(value) for tensor, value in pairs if tensor.sets_shapes}
        signature = Signature(shapes, values, self.profiles.fitting(shapes, values))
        if len(self._signatures) >= _SIGNATURES_KEPT:
            self._signatures.clear()
        return self._signatures.setdefault(key, signature)

    def _read_targets(self, out: Any, stream: int) -> dict[str, Value]:
        if type(out) is not dict or not out.keys() <= self._outputs.keys():
            _check_names(out, self._outputs, "output")
        targets = dict(out)
        for name, array in out.items():
            dtype = self._outputs[name].dtype
            if type(array) is np.ndarray and array.dtype is dtype and array.flags.writeable:
                continue
            subject = f"out[{name!r}]"
            target = view_on_device(array, self._provider, subject, stream) or array
            if not isinstance(target, (np.ndarray, DeviceView)):
                raise InputError(
                    f"{subject} must be a NumPy array or an array on the GPU, not "
                    f"{type(array).__name__}. For a torch tensor on the CPU, pass tensor.numpy()."
                )
            if not (target.writable if isinstance(target, DeviceView) else target.flags.writeable):
                raise InputError(f"{subject} is read-only. Pass an array that can be written.")
            _check_dtype(target, self._outputs[name], subject)
            targets[name] = target
        return targets


def check_target(name: str, target: Value, shape: Shape) -> None:
    if target.shape != shape:
        raise InputError(
            f"out[{name!r}] has shape {target.shape}, but this call's output has shape {shape}. "
            "Pass an array of that shape."
        )


def _contents(array: Any) -> Shape:
    return tuple(array.ravel().tolist())


def _check_dtype(value: Value, tensor: Tensor, subject: str) -> None:
    if value.dtype != tensor.dtype:
        raise InputError(
            f"{subject} is {value.dtype.name}, but must be {tensor.dtype.name}. Convert it "
            "first: only inputs on the host are converted for you."
        )


def _check_names(arrays: Any, names: Collection[str], kind: str) -> None:
    if not isinstance(arrays, Mapping):
        example = ", ".join(f"{name!r}: array" for name in names)
        raise InputError(
            f"The {kind}s go in a dict by name, such as {{{example}}}, not in a "
            f"{type(arrays).__name__}."
        )
    unknown = [name for name in arrays if name not in names]
    if unknown:
        raise InputError(f"Unknown {kind} {_listed(unknown)}. The {kind}s are {_listed(names)}.")


def _listed(names: Collection[str]) -> str:
    return ", ".join(map(repr, names))
