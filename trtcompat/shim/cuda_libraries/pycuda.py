"""pycuda: the stand-in where it is missing; else a clean exit, and reasons for refused copies."""

from __future__ import annotations

import atexit
import contextlib
import ctypes
import functools
import sys
import weakref
from typing import Any, Callable

from trtcompat.memory.cuda_python import import_driver
from trtcompat.shim.cuda_libraries import cuda_python
from trtcompat.shim.importing import ImportHook, Load
from trtcompat.shim.messages import say_once
from trtcompat.shim.patching import Patcher
from trtcompat.shim.pycuda import make_pycuda

#: Each copy, with the positions of its device and its host argument.
_COPIES = {
    "memcpy_htod": (0, 1),
    "memcpy_htod_async": (0, 1),
    "memcpy_dtoh": (1, 0),
    "memcpy_dtoh_async": (1, 0),
}


def install(hook: ImportHook, patcher: Patcher) -> None:
    def stand_in() -> Load | None:
        if hook.is_installed("pycuda") or not cuda_python.is_installed(hook):
            return None
        return lambda: make_pycuda(import_driver())

    def patch_driver(driver: Any) -> None:
        if _is_real():
            _end_contexts_last(driver, patcher)
            for name, positions in _COPIES.items():
                patcher.set(driver, name, _explaining(driver, getattr(driver, name), *positions))

    def keep_context(autoinit: Any) -> None:
        if _is_real():
            _leak(autoinit.context)

    hook.substitute("pycuda", stand_in)
    hook.after_import("pycuda.driver", patch_driver)
    hook.after_import("pycuda.autoinit", keep_context)


def _is_real() -> bool:
    """The stand-in has no extension module, and needs none of this."""
    return "pycuda._driver" in sys.modules


def _leak(context: Any) -> None:
    """An engine that outlives its CUDA context corrupts the heap when it is freed."""
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(context))


def _end_contexts_last(driver: Any, patcher: Patcher) -> None:
    made: list[weakref.ref[Any]] = []
    make = driver.Device.make_context

    def make_context(*args: Any, **kwargs: Any) -> Any:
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


def _empty_the_stack(driver: Any) -> None:
    """pycuda aborts the process if a context is still on its stack at the end."""
    while driver.Context.get_current() is not None:
        _leak(driver.Context.get_current())
        driver.Context.pop()
    for name in ("pycuda.autoinit", "pycuda.autoprimaryctx"):
        # If it was imported before `install`, its exit handler is still to come, and will pop.
        context = getattr(sys.modules.get(name), "context", None)
        if context is not None:
            context.push()


def _explaining(driver: Any, copy: Callable[..., Any], device: int, host: int) -> Any:
    @functools.wraps(copy)
    def explained(*args: Any, **kwargs: Any) -> Any:
        try:
            return copy(*args, **kwargs)
        except driver.LogicError:
            with contextlib.suppress(driver.Error, IndexError):
                _explain_overrun(driver, int(args[device]), memoryview(args[host]).nbytes)
            raise

    return explained


def _explain_overrun(driver: Any, address: int, size: int) -> None:
    start, length = driver.mem_get_address_range(address)
    room = start + length - address
    if size > room:
        say_once(
            f"The host array has {size} bytes and the device buffer {room}. Check the array's "
            "batch size and dtype against those that the buffer was allocated for."
        )
