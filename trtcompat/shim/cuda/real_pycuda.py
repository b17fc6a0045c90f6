"""pycuda: the stand-in where it is missing; one context, a clean exit, and reasons for errors."""

from __future__ import annotations

import atexit
import contextlib
import ctypes
import functools
import sys
import weakref
from types import ModuleType
from typing import Any, Callable

from trtcompat.cuda.cuda_python import import_driver
from trtcompat.shim.cuda import contexts, cuda_python
from trtcompat.shim.cuda.pycuda import make_pycuda
from trtcompat.shim.importing import ImportHook, Load, importer
from trtcompat.shim.messages import say_once
from trtcompat.shim.patching import Patcher

Call = Callable[..., object]

_PRIMARY = "pycuda.autoprimaryctx"


def install(hook: ImportHook, patcher: Patcher) -> None:
    def stand_in() -> Load | None:
        if hook.is_installed("pycuda") or not cuda_python.is_installed(hook):
            return None
        return lambda: make_pycuda(import_driver())

    def patch_driver(driver: ModuleType) -> None:
        contexts.notice_new_contexts(driver, patcher)
        if _is_real():
            _end_contexts_last(driver, patcher)
            _explain_failures(driver, patcher)

    def keep_context(autoinit: ModuleType) -> None:
        if _is_real():
            _leak(autoinit.context)

    def on_the_primary_context() -> Load | None:
        """A context of autoinit's own breaks once torch or CuPy makes the primary one current."""
        return importer(_PRIMARY) if hook.is_installed(_PRIMARY) else None  # from pycuda 2020.1

    hook.substitute("pycuda", stand_in)
    hook.substitute("pycuda.autoinit", on_the_primary_context)
    hook.after_import("pycuda.driver", patch_driver)
    hook.after_import("pycuda.autoinit", keep_context)


def _is_real() -> bool:
    """The stand-in needs none of this."""
    return not hasattr(sys.modules["pycuda"], "IS_STAND_IN")


def _leak(context: object) -> None:
    """An engine that outlives its CUDA context corrupts the heap when it is freed."""
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(context))


def _end_contexts_last(driver: ModuleType, patcher: Patcher) -> None:
    made: list[weakref.ref[object]] = []
    make = driver.Device.make_context

    def make_context(*args: object, **kwargs: object) -> object:
        context = make(*args, **kwargs)
        made.append(weakref.ref(context, made.remove))
        return context

    def finish() -> None:
        for reference in list(made):
            _leak(reference())
        with contextlib.suppress(driver.Error):
            _empty_the_stack(driver)

    patcher.set(driver.Device, "make_context", make_context)
    atexit.register(finish)
    patcher.on_undo(atexit.unregister, finish)


def _empty_the_stack(driver: ModuleType) -> None:
    """pycuda aborts the process if a context is still on its stack at the end."""
    while driver.Context.get_current() is not None:
        _leak(driver.Context.get_current())
        driver.Context.pop()
    for module in {sys.modules.get(name) for name in ("pycuda.autoinit", _PRIMARY)}:
        # If it was imported before `install`, its exit handler is still to come, and will pop.
        context = getattr(module, "context", None)
        if context is not None:
            context.push()


def _explain_failures(driver: ModuleType, patcher: Patcher) -> None:
    def explain_upload(dest: Any, src: Any, *_: object, **__: object) -> None:
        start, length = driver.mem_get_address_range(int(dest))
        room, size = start + length - int(dest), memoryview(src).nbytes
        if size > room:
            say_once(
                f"The host array has {size} bytes and the device buffer {room}. Check the array's "
                "batch size and dtype against those that the buffer was allocated for."
            )

    def explain_download(dest: Any, src: Any, *_: object, **__: object) -> None:
        explain_upload(src, dest)

    explanations: dict[Call, tuple[str, ...]] = {
        explain_upload: ("memcpy_htod", "memcpy_htod_async"),
        explain_download: ("memcpy_dtoh", "memcpy_dtoh_async"),
        _explain_size: ("mem_alloc", "pagelocked_empty"),
    }
    for explain, names in explanations.items():
        for name in names:
            patcher.set(driver, name, _explaining(getattr(driver, name), explain))


def _explain_size(shape: Any, *_: object, **__: object) -> None:
    if any(length < 0 for length in (shape if hasattr(shape, "__len__") else [shape])):
        say_once(
            f"Cannot allocate a buffer of size {shape}: -1 in an engine's shape stands for a "
            "dynamic axis. Set the input shapes on the context, and size buffers from its shapes."
        )


def _explaining(function: Call, explain: Call) -> Call:
    @functools.wraps(function)
    def explained(*args: object, **kwargs: object) -> object:
        try:
            return function(*args, **kwargs)
        except Exception:
            with contextlib.suppress(Exception):  # pycuda's own error is the one to raise
                explain(*args, **kwargs)
            raise

    return explained
