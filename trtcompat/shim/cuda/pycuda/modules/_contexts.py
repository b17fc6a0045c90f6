"""Devices, contexts, and the objects that a context owns."""

from __future__ import annotations

import contextlib
import weakref
from typing import Any

from . import _cuda
from ._errors import Error, LogicError, call


class Device:
    def __init__(self, number: int) -> None:
        self._device = call("cuDeviceGet", number)

    @staticmethod
    def count() -> int:
        return int(call("cuDeviceGetCount"))

    def name(self) -> str:
        name: bytes = call("cuDeviceGetName", 256, self._device)
        return name.partition(b"\0")[0].decode()

    def get_attribute(self, attribute: int) -> int:
        return int(call("cuDeviceGetAttribute", _cuda.CUdevice_attribute(attribute), self._device))

    def compute_capability(self) -> tuple[int, int]:
        names = _cuda.CUdevice_attribute
        return (
            self.get_attribute(names.CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR),
            self.get_attribute(names.CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR),
        )

    def total_memory(self) -> int:
        return int(call("cuDeviceTotalMem", self._device))

    def make_context(self, flags: int = 0) -> Context:
        try:
            handle = call("cuCtxCreate", None, int(flags), self._device)
        except TypeError:  # the first parameter came with CUDA 13
            handle = call("cuCtxCreate", int(flags), self._device)
        return Context(int(handle), private=True)

    def retain_primary_context(self) -> Context:
        return Context(int(call("cuDevicePrimaryCtxRetain", self._device)))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Device) and int(other._device) == int(self._device)

    def __hash__(self) -> int:
        return int(self._device)


class Context:
    """Lives until `detach`, never merely until it is dropped: TensorRT objects may still use it."""

    def __init__(self, handle: int, *, private: bool = False) -> None:
        self.handle = handle
        self._private = private

    @staticmethod
    def get_current() -> Context | None:
        handle = _current_handle()
        return Context(handle) if handle else None

    @staticmethod
    def attach(flags: int = 0) -> Context:
        return Context(require_context("attach"))

    @staticmethod
    def get_device() -> Device:
        return Device(int(call("cuCtxGetDevice")))

    @staticmethod
    def synchronize() -> None:
        call("cuCtxSynchronize")

    def push(self) -> None:
        call("cuCtxPushCurrent", _cuda.CUcontext(self.handle))

    @staticmethod
    def pop() -> None:
        if not _current_handle():
            raise LogicError("context::pop failed: invalid device context - no context to pop")
        call("cuCtxPopCurrent")

    def detach(self) -> None:
        if self._private:
            self._private = False
            for finalizer in _owned.pop(self.handle, {}).values():
                finalizer.detach()
            call("cuCtxDestroy", _cuda.CUcontext(self.handle))
        elif _current_handle() == self.handle:
            self.pop()

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Context) and other.handle == self.handle

    def __hash__(self) -> int:
        return self.handle


# By context, so that nothing is freed again after its context has taken it along.
_owned: dict[int, weakref.WeakKeyDictionary[Any, Any]] = {}


def require_context(what: str) -> int:
    handle = _current_handle()
    if not handle:
        raise LogicError(
            f"{what} failed: invalid device context - no currently active context? "
            "Import pycuda.autoinit first, and push() its context in every other thread."
        )
    return handle


def release_with(owner: object, context: int, name: str, handle: Any) -> weakref.finalize[Any, Any]:
    """Call the driver's `name` on `handle` when `owner` goes, in whichever thread that happens."""
    finalizer = weakref.finalize(owner, _release, context, name, handle)
    finalizer.atexit = False  # other exit handlers may still use the object
    _owned.setdefault(context, weakref.WeakKeyDictionary())[owner] = finalizer
    return finalizer


def _release(context: int, name: str, handle: Any) -> None:
    with contextlib.suppress(Error):  # a context that has failed has nothing left to give back
        Context(context).push()
        try:
            call(name, handle)
        finally:
            call("cuCtxPopCurrent")


def _current_handle() -> int:
    status, handle = _cuda.cuCtxGetCurrent()
    return 0 if int(status) else int(handle)
