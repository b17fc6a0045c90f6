"""cuda-python's import names, old and new, on any release, and the calls that changed."""

from __future__ import annotations

import functools
from importlib.machinery import ModuleSpec
from importlib.util import module_from_spec
from typing import Any, Callable

from trtcompat.shim.importing import ImportHook, Load, importer
from trtcompat.shim.patching import Patcher

_NEW_NAMES = {
    "cuda.cuda": "cuda.bindings.driver",
    "cuda.cudart": "cuda.bindings.runtime",
    "cuda.nvrtc": "cuda.bindings.nvrtc",
}

Call = Callable[..., Any]


def install(hook: ImportHook, patcher: Patcher) -> None:
    def stand_in(missing: str, other: str) -> Load | None:
        needed = not hook.is_installed(missing) and hook.is_installed(other)
        return importer(other) if needed else None

    def parent_of_new_names() -> Load | None:
        if hook.is_installed("cuda.bindings") or not hook.is_installed("cuda.cuda"):
            return None
        return lambda: module_from_spec(ModuleSpec("cuda.bindings", None, is_package=True))

    def adapt(module: Any) -> None:
        for name, translate in _TRANSLATIONS.items():
            function = getattr(module, name, None)
            if function is not None and not isinstance(function, _Translating):
                patcher.set(module, name, _Translating(function, translate))

    for old, new in _NEW_NAMES.items():
        hook.substitute(old, functools.partial(stand_in, old, new))
        hook.substitute(new, functools.partial(stand_in, new, old))
        hook.after_import(old, adapt)
        hook.after_import(new, adapt)
    hook.substitute("cuda.bindings", parent_of_new_names)


def is_installed(hook: ImportHook) -> bool:
    return hook.is_installed("cuda.bindings.driver") or hook.is_installed("cuda.cuda")


class _Translating:
    """A function that also takes the arguments that it has in other releases."""

    def __init__(self, function: Call, translate: Call) -> None:
        functools.update_wrapper(self, function)
        self._function = function
        self._translate = translate

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        try:
            return self._function(*args, **kwargs)
        except TypeError:
            result = None if kwargs else self._translate(self._function, *args)
            if result is None:
                raise
            return result


def _create_context(create: Call, *args: Any) -> Any:
    """13 put optional parameters before the flags and the device."""
    if len(args) == 2:
        return create(None, *args)
    return create(*args[1:]) if len(args) == 3 and args[0] is None else None


def _instantiate_graph(instantiate: Call, *args: Any) -> Any:
    """11 took a log buffer and its size, and returned a failing node too. 12 takes flags."""
    if len(args) == 3:
        return (*instantiate(args[0], 0), None)
    return instantiate(args[0], b"", 0)[:2] if len(args) == 2 and args[1] == 0 else None


_TRANSLATIONS: dict[str, Call] = {
    "cuCtxCreate": _create_context,
    "cuGraphInstantiate": _instantiate_graph,
    "cudaGraphInstantiate": _instantiate_graph,
}
