"""Acting when a module is imported, so that `install` itself imports no TensorRT and no CUDA."""

from __future__ import annotations

import functools
import importlib
import sys
import threading
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any, Callable, Sequence

from trtcompat.shim.patching import Patcher

Action = Callable[[Any], None]
Load = Callable[[], ModuleType]


def importer(name: str) -> Load:
    return functools.partial(importlib.import_module, name)


def on_each_import(module: ModuleType, action: Callable[[], object], patcher: Patcher) -> None:
    """Call `action` whenever an import statement finds the module in `sys.modules`.

    No finder is asked then. CPython only asks the module's spec whether it is still being run.
    """
    spec = module.__spec__
    if spec is None:
        return

    def is_being_run(self: ModuleSpec) -> bool:
        action()
        return bool(vars(self).get("_initializing"))

    watched = property(is_being_run, lambda self, value: vars(self).update(_initializing=value))
    patcher.on_undo(setattr, spec, "__class__", type(spec))
    spec.__class__ = type("ModuleSpec", (type(spec),), {"_initializing": watched})


class ImportHook:
    """A finder for the front of `sys.meta_path`."""

    def __init__(self, patcher: Patcher) -> None:
        self._patcher = patcher
        self._actions: dict[str, Action] = {}
        self._substitutes: dict[str, Callable[[], Load | None]] = {}
        self._asking: set[tuple[int, str]] = set()
        sys.meta_path.insert(0, self)
        patcher.on_undo(remove_finder, self)

    def after_import(self, name: str, action: Action) -> None:
        """Call `action(module)` when a module has been imported, or now if it already is."""
        self._actions[name] = action
        if sys.modules.get(name) is not None:
            action(sys.modules[name])

    def substitute(self, name: str, choose: Callable[[], Load | None]) -> None:
        """On `import name`, ask `choose` for a way to load another module in its place."""
        self._substitutes[name] = choose
        # `import` asks no finder for a module that is marked as missing.
        load = choose() if name in sys.modules and sys.modules[name] is None else None
        if load is not None:
            self._patcher.on_undo(sys.modules.setdefault, name, None)
            sys.modules[name] = module = load()
            self._substituted(name, module)

    def is_installed(self, name: str) -> bool:
        """Whether a module is there without this hook. Its parent package is imported."""
        if name in sys.modules:
            return sys.modules[name] is not None
        parent = name.rpartition(".")[0]
        try:
            path = importlib.import_module(parent).__path__ if parent else None
        except (ImportError, AttributeError):
            return False
        return self.real_spec(name, path) is not None

    def real_spec(self, name: str, path: Sequence[str] | None = None) -> ModuleSpec | None:
        """What the other finders say. One that asks this hook in turn gets no answer from it."""
        question = threading.get_ident(), name
        self._asking.add(question)
        try:
            finders = [finder for finder in sys.meta_path if hasattr(finder, "find_spec")]
            return next(filter(None, (finder.find_spec(name, path) for finder in finders)), None)
        except ModuleNotFoundError:  # a finder that hides the module
            return None
        finally:
            self._asking.discard(question)

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if (threading.get_ident(), name) in self._asking:
            return None
        loader: Any
        load = self._substitutes[name]() if name in self._substitutes else None
        if load is not None:
            loader = _Substituting(load, self._substituted)
            return ModuleSpec(name, loader)
        spec = self.real_spec(name, path) if name in self._actions else None
        if spec is not None and spec.loader is not None:
            loader = _Acting(spec.loader, self._actions[name])
            spec.loader = loader
        return spec

    def _substituted(self, name: str, module: ModuleType) -> None:
        self._patcher.on_undo(_forget_import, name, module)
        if name in self._actions:
            self._actions[name](module)


def remove_finder(finder: Any) -> None:
    if finder in (sys.meta_path or ()):  # it is None while Python shuts down
        sys.meta_path.remove(finder)


class _Acting:
    """A loader that lets the real one work, and then acts on the module."""

    def __init__(self, loader: Any, action: Action) -> None:
        self._loader = loader
        self._action = action

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: Any) -> None:
        module.__loader__ = module.__spec__.loader = self._loader
        self._loader.exec_module(module)
        self._action(module)


class _Substituting:
    """A loader that puts another module in `sys.modules`, which is what `import` then returns."""

    def __init__(self, load: Load, done: Callable[[str, ModuleType], None]) -> None:
        self._load = load
        self._done = done

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, placeholder: ModuleType) -> None:
        module = sys.modules[placeholder.__name__] = self._load()
        self._done(placeholder.__name__, module)


def _forget_import(name: str, module: ModuleType) -> None:
    if sys.modules.get(name) is not module:
        return
    for loaded in [key for key in sys.modules if key == name or key.startswith(f"{name}.")]:
        del sys.modules[loaded]
    parent, _, child = name.rpartition(".")
    if parent in sys.modules and vars(sys.modules[parent]).get(child) is module:
        delattr(sys.modules[parent], child)
