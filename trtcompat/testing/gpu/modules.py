"""The modules of each cuda-python release."""

from __future__ import annotations

import functools
from types import ModuleType
from typing import Any, Callable, NamedTuple

from trtcompat.testing.gpu.driver import Driver, Driver11, Driver12, Driver13
from trtcompat.testing.gpu.machine import Machine
from trtcompat.testing.gpu.runtime import Runtime, Runtime12
from trtcompat.testing.gpu.status import CudaError
from trtcompat.testing.gpu.types import DRIVER, RUNTIME
from trtcompat.testing.standins import make_module


class Release(NamedTuple):
    version: str
    cuda_version: int
    driver: type[Driver]
    runtime: type[Runtime]
    old_paths: bool  # cuda.cuda and cuda.cudart
    new_paths: bool  # cuda.bindings


RELEASES = {
    "11.8": Release("11.8.2", 11080, Driver11, Runtime, old_paths=True, new_paths=False),
    "12": Release("12.9.0", 12090, Driver12, Runtime12, old_paths=True, new_paths=True),
    "13": Release("13.0.0", 13000, Driver13, Runtime12, old_paths=False, new_paths=True),
}
NEED_NO_INIT = {"cuInit", "cuDriverGetVersion", "cuGetErrorName", "cuGetErrorString"}
NEED_NO_CONTEXT = {"cudaGetErrorName", "cudaGetErrorString", "cudaDriverGetVersion"}


def driver_module(machine: Machine, name: str = "cuda.bindings.driver", release: str = "13") -> Any:
    def require_init(call: str) -> None:
        if not machine.initialized and call not in NEED_NO_INIT:
            raise CudaError("NOT_INITIALIZED")

    driver = RELEASES[release].driver(machine, RELEASES[release].cuda_version)
    types = {**DRIVER, "CUDA_VERSION": driver.version}
    return _api_module(name, types, _calls(driver, DRIVER["CUresult"], require_init))


def runtime_module(machine: Machine, name: str, release: str) -> ModuleType:
    def bind_context(call: str) -> None:
        if call not in NEED_NO_CONTEXT:
            machine.runtime_context()

    found = RELEASES[release]
    runtime = found.runtime(found.driver(machine, found.cuda_version))
    types = {**RUNTIME, "CUDART_VERSION": found.cuda_version}
    return _api_module(name, types, _calls(runtime, RUNTIME["cudaError_t"], bind_context))


def cuda_modules(machine: Machine, release: str) -> list[ModuleType]:
    """Parents come before their children."""
    found = RELEASES[release]
    modules = [make_module("cuda", __path__=[])]
    if found.old_paths:
        vars(modules[0])["__version__"] = found.version
        modules.append(driver_module(machine, "cuda.cuda", release))
        modules.append(runtime_module(machine, "cuda.cudart", release))
    if found.new_paths:
        modules.append(make_module("cuda.bindings", __path__=[], __version__=found.version))
        modules.append(driver_module(machine, "cuda.bindings.driver", release))
        modules.append(runtime_module(machine, "cuda.bindings.runtime", release))
    return modules


def _api_module(name: str, types: dict[str, Any], calls: dict[str, Any]) -> ModuleType:
    def explain(attribute: str) -> Any:
        raise AttributeError(f"{name}.{attribute} is not simulated")

    return make_module(name, __getattr__=explain, **types, **calls)


def _calls(api: Driver | Runtime, status: Any, prepare: Callable[[str], None]) -> dict[str, Any]:
    """Give each method cuda-python's form: a tuple of the status and the results."""
    machine = api.machine

    def with_status(name: str, method: Any) -> Callable[..., tuple[Any, ...]]:
        returns = method.__annotations__["return"]
        count = 0 if returns == "None" else returns.count(",") + 1

        @functools.wraps(method)
        def call(*args: Any, **kwargs: Any) -> tuple[Any, ...]:
            try:
                with machine.exclusive():
                    prepare(name)
                    machine.count(name)
                    result = method(*args, **kwargs)
            except CudaError as error:
                return (status(error.code), *[None] * count)
            return (status(0), *(result if count > 1 else [result] * count))

        return call

    return {name: with_status(name, getattr(api, name)) for name in dir(api) if name[:2] == "cu"}
