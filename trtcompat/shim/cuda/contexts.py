"""Saying so when an engine fails because it was run under another CUDA context than its own.

TensorRT reports only "invalid resource handle". Making the engine's context current is no remedy,
since the caller's stream would still belong to the other one.
"""

from __future__ import annotations

import contextlib
from types import ModuleType
from typing import Callable, NamedTuple

from trtcompat.backends.native import Context
from trtcompat.cuda.callers_driver import callers_driver
from trtcompat.cuda.driver import Driver
from trtcompat.errors import TrtCompatError
from trtcompat.shim import state
from trtcompat.shim.core import Shim
from trtcompat.shim.features.loading import feature as loading
from trtcompat.shim.messages import say_once
from trtcompat.shim.patching import Patcher

#: For `State.needs`. Until a second context is likely, the calls that run an engine stay as fast.
_SEVERAL = "several contexts"
#: With the position of their stream.
_RUNS = {
    "execute": None,
    "execute_v2": None,
    "execute_async": 2,
    "execute_async_v2": 1,
    "execute_async_v3": 0,
}


class _CudaContext(NamedTuple):
    handle: int
    device: int
    is_primary: bool

    def __str__(self) -> str:
        if self.is_primary:
            return f"the primary context of GPU {self.device}, which torch and CuPy use"
        return f"context {self.handle:#x} of GPU {self.device}, from make_context or cuCtxCreate"


def applies(shim: Shim) -> bool:
    return loading.applies(shim) or _SEVERAL in shim.state.needs


def apply(shim: Shim) -> None:
    deserialize = shim.to_wrap("Runtime", "deserialize_cuda_engine")

    def deserialize_cuda_engine(self: object, *args: object, **kwargs: object) -> object:
        engine = deserialize(self, *args, **kwargs)
        if engine is not None:
            with _if_the_driver_answers():
                _note_context(shim, engine, callers_driver())
        return engine

    shim.override_all("Runtime", deserialize_cuda_engine)
    for name in _RUNS if _SEVERAL in shim.state.needs else ():
        if not shim.lacks("IExecutionContext", name):
            shim.override("IExecutionContext", name, _explaining(shim, name))


def notice_new_contexts(pycuda_driver: ModuleType, patcher: Patcher) -> None:
    make = pycuda_driver.Device.make_context

    def make_context(*args: object, **kwargs: object) -> object:
        _expect_several()
        return make(*args, **kwargs)

    patcher.set(pycuda_driver.Device, "make_context", make_context)


def _expect_several() -> None:
    state.current.needs.add(_SEVERAL)
    state.current.refresh()


def _note_context(shim: Shim, engine: object, driver: Driver) -> None:
    handle = shim.records.engines.of(engine).cuda_context = _current(driver)
    gpus = driver.check(driver.api.cuDeviceGetCount(), "counting GPUs")
    if gpus > 1 or not _describe(driver, handle).is_primary:
        _expect_several()


def _explaining(shim: Shim, name: str) -> Callable[..., object]:
    run, position = shim.to_wrap("IExecutionContext", name), _RUNS[name]

    def method(self: Context, *args: object, **kwargs: object) -> object:
        ran = run(self, *args, **kwargs)
        if not ran:
            stream = args[position] if position is not None and position < len(args) else 0
            with _if_the_driver_answers():
                _explain(shim, self, kwargs.get("stream_handle", stream))
        return ran

    method.__name__ = name
    return method


def _explain(shim: Shim, context: Context, stream: object) -> None:
    home = shim.records.engines.of(shim.unpatched(context).engine).cuda_context
    if not home:
        return
    driver = callers_driver()
    found, subject = _current(driver), "it was run under"
    if found == home and stream:
        found = int(
            driver.check(driver.api.cuStreamGetCtx(stream), "asking for a stream's context")
        )
        subject = "its stream belongs to"
    if found and found != home:
        say_once(
            f"The engine did not run: it was loaded under {_describe(driver, home)}, but {subject} "
            f"{_describe(driver, found)}. Load it, create its stream and run it under one context, "
            "in every thread. In pycuda, use Device.retain_primary_context() and push() in place "
            "of make_context()."
        )


def _current(driver: Driver) -> int:
    return int(driver.check(driver.api.cuCtxGetCurrent(), "asking for the context") or 0)


def _describe(driver: Driver, handle: int) -> _CudaContext:
    api, doing = driver.api, "describing a context"
    driver.check(api.cuCtxPushCurrent(handle), doing)
    try:
        device = int(driver.check(api.cuCtxGetDevice(), doing))
    finally:
        api.cuCtxPopCurrent()
    *_, is_active = api.cuDevicePrimaryCtxGetState(device)
    if not is_active:  # retaining it would create it
        return _CudaContext(handle, device, is_primary=False)
    primary = int(driver.check(api.cuDevicePrimaryCtxRetain(device), doing))
    api.cuDevicePrimaryCtxRelease(device)
    return _CudaContext(handle, device, primary == handle)


def _if_the_driver_answers() -> contextlib.suppress:
    """An explanation is not worth a new failure. cuda-python raises RuntimeError for no driver."""
    return contextlib.suppress(TrtCompatError, RuntimeError)
