"""Devices, contexts, and the objects that a context owns."""

from __future__ import annotations

import contextlib
import threading
import weakref
from typing import Callable, SupportsInt

from . import _cuda
from ._errors import Error, LogicError, call


class Device:
    def __init__(self, number: int) -> None:
        self._device = call("cuDeviceGet", number)

    @staticmethod
    def count() -> int:
        return int(call("cuDeviceGetCount"))

    def name(self) -> str:
        return _text(call("cuDeviceGetName", 256, self._device))

    def get_attribute(self, attribute: int) -> int:
        return int(call("cuDeviceGetAttribute", _cuda.CUdevice_attribute(attribute), self._device))

    def __getattr__(self, name: str) -> int:
        """An attribute by its name, such as `multiprocessor_count`."""
        member = getattr(_cuda.CUdevice_attribute, f"CU_DEVICE_ATTRIBUTE_{name.upper()}")
        return self.get_attribute(member)

    def compute_capability(self) -> tuple[int, int]:
        return self.compute_capability_major, self.compute_capability_minor

    def pci_bus_id(self) -> str:
        return _text(call("cuDeviceGetPCIBusId", 32, self._device))

    def total_memory(self) -> int:
        return int(call("cuDeviceTotalMem", self._device))

    def make_context(self, flags: int = 0) -> Context:
        try:
            handle = call("cuCtxCreate", None, int(flags), self._device)
        except TypeError:  # the first parameter came with CUDA 13
            handle = call("cuCtxCreate", int(flags), self._device)
        _pushes.stack.append(Context(int(handle), private=True))
        return _pushes.stack[-1]

    def retain_primary_context(self) -> Context:
        return Context(int(call("cuDevicePrimaryCtxRetain", self._device)))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Device) and int(other._device) == int(self._device)

    def __hash__(self) -> int:
        return int(self._device)


class _Pushes(threading.local):
    def __init__(self) -> None:
        #: The object that made each push, so that an attachment takes back only its own.
        self.stack: list[Context] = []


_pushes = _Pushes()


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
        """The current context, once more on the stack."""
        context = _Attachment(require_context("attach"))
        context.push()
        return context

    @staticmethod
    def get_device() -> Device:
        return Device(int(call("cuCtxGetDevice")))

    @staticmethod
    def synchronize() -> None:
        call("cuCtxSynchronize")

    def push(self) -> None:
        call("cuCtxPushCurrent", _cuda.CUcontext(self.handle))
        _pushes.stack.append(self)

    @staticmethod
    def pop() -> None:
        if not _current_handle():
            raise LogicError("context::pop failed: invalid device context - no context to pop")
        call("cuCtxPopCurrent")
        del _pushes.stack[-1:]

    def detach(self) -> None:
        if _current_handle() == self.handle:
            self.pop()
        if self._private:
            self._private = False
            for finalizer in _owned.pop(self.handle, {}).values():
                finalizer.detach()
            call("cuCtxDestroy", _cuda.CUcontext(self.handle))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Context) and other.handle == self.handle

    def __hash__(self) -> int:
        return self.handle


class _Attachment(Context):
    def detach(self) -> None:
        """Take back what `attach` pushed, unless `pop` did, and leave the context to its owner."""
        if _pushes.stack and _pushes.stack[-1] is self:
            self.pop()


# By context, so that nothing is freed again after its context has taken it along.
_owned: dict[int, weakref.WeakKeyDictionary[object, weakref.finalize[..., object]]] = {}


def require_context(what: str) -> int:
    handle = _current_handle()
    if not handle:
        raise LogicError(
            f"{what} failed: invalid device context - no currently active context? "
            "Import pycuda.autoinit first, and push() its context in every other thread."
        )
    return handle


def release_with(owner: object, context: int, name: str, handle: SupportsInt) -> Callable[[], None]:
    """Call the driver's `name` on `handle` when `owner` goes, in whichever thread that happens.

    The function that is returned does it sooner.
    """
    finalizer = weakref.finalize(owner, _release, context, name, handle)
    finalizer.atexit = False  # other exit handlers may still use the object
    _owned.setdefault(context, weakref.WeakKeyDictionary())[owner] = finalizer

    def release() -> None:
        if not finalizer.alive:
            raise LogicError(f"{name} failed: invalid resource handle - it was freed already")
        finalizer()

    return release


def _release(context: int, name: str, handle: SupportsInt) -> None:
    with contextlib.suppress(Error):  # a context that has failed has nothing left to give back
        Context(context).push()
        try:
            call(name, handle)
        finally:
            Context.pop()


def _text(padded: bytes) -> str:
    return padded.partition(b"\0")[0].decode()


def _current_handle() -> int:
    status, handle = _cuda.cuCtxGetCurrent()
    return 0 if int(status) else int(handle)
