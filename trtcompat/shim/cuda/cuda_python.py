"""cuda-python's import names, old and new, on any release, and the calls that changed."""

from __future__ import annotations

import functools
import importlib
import sys
from importlib.machinery import ModuleSpec
from importlib.util import module_from_spec
from types import ModuleType

from trtcompat.cuda.cuda_python import import_driver
from trtcompat.shim import state
from trtcompat.shim.cuda.differences import Adapter
from trtcompat.shim.importing import ImportHook, Load
from trtcompat.shim.patching import Patcher

_OLD_NAMES = {"driver": "cuda.cuda", "runtime": "cuda.cudart", "nvrtc": "cuda.nvrtc"}
_LAST_WITH_OLD_NAMES = 12
#: Earlier TensorRTs ran on CUDA 11 at most.
_FIRST_TENSORRT_FOR_12 = (8, 6)


def install(hook: ImportHook, patcher: Patcher) -> None:
    def stand_in(missing: str, other: str) -> Load | None:
        needed = not hook.is_installed(missing) and hook.is_installed(other)
        return functools.partial(_copy_of, other, missing) if needed else None

    def parent_of_new_names() -> Load | None:
        if hook.is_installed("cuda.bindings") or not hook.is_installed("cuda.cuda"):
            return None
        return lambda: module_from_spec(ModuleSpec("cuda.bindings", None, is_package=True))

    def restore_version() -> None:
        package = sys.modules["cuda"]
        if "__version__" not in vars(package) and hook.is_installed("cuda.bindings"):
            version = getattr(importlib.import_module("cuda.bindings"), "__version__", None)
            if version is not None:
                patcher.set(package, "__version__", version)

    def adapt(part: str, module: ModuleType) -> None:
        restore_version()
        installed = _release(module)
        adapter = Adapter(module, part, installed, patcher)
        if module.__name__ in _OLD_NAMES.values():
            adapter.adapt(lambda: min(installed, _release_of_caller()))
        else:  # libraries that know the installed release import this name too
            adapter.adapt(lambda: installed)

    for part, old in _OLD_NAMES.items():
        new = f"cuda.bindings.{part}"
        for name, other in ((old, new), (new, old)):
            hook.substitute(name, functools.partial(stand_in, name, other))
            hook.after_import(name, functools.partial(adapt, part))
    hook.substitute("cuda.bindings", parent_of_new_names)
    # `from cuda import __version__` looks for such a submodule before it reads the attribute.
    hook.substitute("cuda.__version__", restore_version)


def is_installed(hook: ImportHook) -> bool:
    return hook.is_installed("cuda.bindings.driver") or hook.is_installed("cuda.cuda")


def _copy_of(source: str, name: str) -> ModuleType:
    """A module of its own, since the two names can return different things from one call."""
    copy = module_from_spec(ModuleSpec(name, None))
    members = vars(importlib.import_module(source)).items()
    vars(copy).update({k: v for k, v in members if k == "__getattr__" or not k.startswith("_")})
    return copy


def _release(module: ModuleType) -> int:
    own = vars(module).get("CUDA_VERSION") or vars(module).get("CUDART_VERSION")
    return int(own or import_driver().CUDA_VERSION) // 1000


def _release_of_caller() -> int:
    """The newest release with the old names that the caller's TensorRT could run beside."""
    written_for = state.current.scope.caller_written_for()
    if written_for is None:
        return _LAST_WITH_OLD_NAMES
    parts = str(written_for).split(".")
    version = (int(parts[0]), int(parts[1]) if parts[1:] else _FIRST_TENSORRT_FOR_12[1])
    return _LAST_WITH_OLD_NAMES if version >= _FIRST_TENSORRT_FOR_12 else 11
