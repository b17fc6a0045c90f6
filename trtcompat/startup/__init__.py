"""Setting up a Python process from its environment: a child of one that has the shim, or any
process that has TRTCOMPAT_WRITTEN_FOR.

A step is a function of trtcompat's with JSON arguments. A process takes its steps when it first
imports TensorRT or CUDA, so one that never does loads nothing but this module.
"""

from __future__ import annotations

import _imp
import contextlib
import importlib
import importlib.util
import json
import os
import sys
import threading
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any, Callable, Iterable, Iterator, NamedTuple, Sequence

WRITTEN_FOR_VARIABLE = "TRTCOMPAT_WRITTEN_FOR"
STEPS_VARIABLE = "TRTCOMPAT_CHILD_STEPS"

#: Holds a `sitecustomize`, for environments in which trtcompat.pth is not installed.
_PATH_ENTRY = os.path.join(os.path.dirname(os.path.abspath(__file__)), "path")
_COVERING = "trtcompat.shim.launch.covering"
_TENSORRT = ("tensorrt", "tensorrt_rtx", "tensorrt_lean", "tensorrt_dispatch")
#: The imports that call for the steps, each with the package, if any, that a step has to be from.
_TRIGGERS = {
    **dict.fromkeys((*_TENSORRT, "pycuda", "cuda", "pkg_resources"), ""),
    "torch": "trtcompat.testing",
}


class Step(NamedTuple):
    module: str
    function: str
    arguments: Sequence[object]

    @classmethod
    def of(cls, function: Callable[..., object], *arguments: object) -> Step:
        return cls(function.__module__, function.__name__, arguments)

    def take(self) -> None:
        getattr(importlib.import_module(self.module), self.function)(*self.arguments)


def environment(steps: Iterable[Step]) -> dict[str, str]:
    """The variables that make a Python process take these steps, in order."""
    others = os.environ.get("PYTHONPATH", "").split(os.pathsep)
    path = [_PATH_ENTRY, *(entry for entry in others if entry and entry != _PATH_ENTRY)]
    return {STEPS_VARIABLE: json.dumps(list(steps)), "PYTHONPATH": os.pathsep.join(path)}


def hand_down(step: Step) -> Callable[[], None]:
    """Have this process's children take one more step, last. Returns what undoes that."""
    others = [other for other in _inherited() if json.dumps(other) != json.dumps(step)]
    added = environment([*others, step])
    before = {name: os.environ.get(name) for name in added}
    os.environ.update(added)

    def undo() -> None:
        for name, value in before.items():
            if os.environ.get(name) == added[name]:  # else the program has set it since
                del os.environ[name]
                os.environ.update({} if value is None else {name: value})

    return undo


def _inherited() -> list[Step]:
    return [Step(*step) for step in json.loads(os.environ.get(STEPS_VARIABLE, "[]"))]


def arm() -> None:
    """Wait for an import that calls for the environment's steps. Called as Python starts."""
    global _is_armed
    if not _is_armed:
        _is_armed = True
        steps, version = _inherited(), os.environ.get(WRITTEN_FOR_VARIABLE)
        # A later step wins, and the variable has to yield to a parent's call of `install`.
        _pending.extend(step for step in steps if step.function != "install_again")
        _pending.extend([Step(_COVERING, "cover_process", [version])] if version else [])
        _pending.extend(step for step in steps if step.function == "install_again")
        sys.meta_path.insert(0, _Trigger())


def take_over() -> list[Step]:
    """The steps that are left, for a process that sets itself up and chooses among them."""
    steps, _pending[:] = list(_pending), []
    return steps


def take_steps() -> None:
    """Take the environment's steps now, if there are any left."""
    with _lock:
        steps = take_over()
        try:
            while steps:
                steps[0].take()
                del steps[0]
        finally:  # so that a script which catches the error cannot go on without the step
            _pending.extend(steps)


_is_armed = False
_pending: list[Step] = []
_lock = threading.RLock()


@contextlib.contextmanager
def _other_threads_importing() -> Iterator[None]:
    """A finder runs under the import lock, which a thread that is half way through NumPy needs."""
    with contextlib.ExitStack() as after:
        with contextlib.suppress(RuntimeError):  # the finder was called directly
            _imp.release_lock()
            after.callback(_imp.acquire_lock)
        yield


class _Trigger:
    """A finder that takes the steps, and then leaves the import to whatever they put in place."""

    def __init__(self) -> None:
        self._made: dict[str, ModuleType] = {}

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if name in _TRIGGERS and any(step.module.startswith(_TRIGGERS[name]) for step in _pending):
            with _other_threads_importing():
                take_steps()
            if name not in sys.modules:
                return importlib.util.find_spec(name)
            if sys.modules[name] is None:
                raise ModuleNotFoundError(f"No module named {name!r}", name=name)
            # `import` would run a module again if it turned up in `sys.modules` meanwhile.
            self._made[name] = sys.modules.pop(name)
        loader: Any = self
        return ModuleSpec(name, loader) if name in self._made else None

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, placeholder: ModuleType) -> None:
        sys.modules[placeholder.__name__] = self._made.pop(placeholder.__name__)

    def find_distributions(self, context: Any) -> Iterator[object]:
        """Exporters look for TensorRT's package before they import it."""
        if _pending and "tensorrt" in (context.name or "").lower():
            take_steps()
            yield from importlib.import_module("importlib.metadata").distributions(context=context)
