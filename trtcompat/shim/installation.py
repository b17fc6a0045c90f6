"""What `install` and `uninstall` do, in order."""

from __future__ import annotations

import os
import sys
from pathlib import Path
from types import ModuleType
from typing import Callable, Iterable, NamedTuple

from trtcompat.backends.library import CHOICE_VARIABLE, MODULE_NAMES, Library, library_of
from trtcompat.backends.native import Engine
from trtcompat.errors import InputError
from trtcompat.locks import Lock
from trtcompat.shim import eras, messages, metadata, numpy_names, scope, state
from trtcompat.shim.core import Shim
from trtcompat.shim.cuda import cuda_python, real_pycuda
from trtcompat.shim.features.bindings import order
from trtcompat.shim.features.bindings.numbering import Bindings
from trtcompat.shim.features.table import FEATURES
from trtcompat.shim.importing import ImportHook, Load, importer, on_each_import
from trtcompat.shim.patching import Patcher
from trtcompat.written_for import DEFAULT, Decision, decide_library


class Request(NamedTuple):
    """The arguments of one `install`, checked. It can be sent to a child process."""

    code: scope.Code
    written_for: Decision
    packages: tuple[str, ...]
    binding_orders: tuple[order.Order, ...]
    #: Whether it covers all code that is not installed, and not only the project of `code`.
    everywhere: bool = False

    @classmethod
    def parse(
        cls, code: scope.Code, written_for: object, packages: Iterable[str], binding_order: object
    ) -> Request:
        version = Decision.parse(DEFAULT if written_for is None else written_for)
        orders = order.parse(binding_order)
        if orders and not eras.has_bindings(version.major):
            raise InputError(
                f"TensorRT {version} has no bindings to put in order. Drop the binding order, or "
                "say that the code was written for 8."
            )
        return cls(code, version, _package_names(packages), orders)


def _package_names(packages: Iterable[str]) -> tuple[str, ...]:
    names = (packages,) if isinstance(packages, str) else tuple(packages)
    for name in names:
        if not (isinstance(name, str) and all(map(str.isidentifier, name.split(".")))):
            raise InputError(
                f"{name!r} is not a package's import name. Give the name that follows `import`, "
                "such as torch2trt."
            )
    return names


class _Installation:
    """Everything that is patched in this process."""

    def __init__(self) -> None:
        self.state = state.current = state.State(refresh=self._refresh)
        self.patcher = Patcher()
        self.hook = ImportHook(self.patcher)
        self.shims: dict[ModuleType, Shim] = {}
        self._applied: dict[ModuleType, tuple[int, ...]] = {}
        self.hook.substitute("tensorrt", self._other_tensorrt)
        cuda_python.install(self.hook, self.patcher)
        real_pycuda.install(self.hook, self.patcher)
        metadata.install(self.hook, self.patcher, self.state.scope)
        numpy_names.install(self.patcher, self.state.scope)

    def add(self, request: Request) -> None:
        self._program = request.written_for
        if request.everywhere:
            self.state.scope.everywhere = request.written_for
        self.state.scope.cover(request.code, request.packages, request.written_for)
        self.state.binding_orders += request.binding_orders
        self.state.written_for.add(request.written_for)
        for name in MODULE_NAMES:
            self.hook.after_import(name, self._patch)

    def _other_tensorrt(self) -> Load | None:
        """The module that answers `import tensorrt`, where that is not `tensorrt` itself."""
        chosen = os.environ.get(CHOICE_VARIABLE)
        for name in [chosen] if chosen in MODULE_NAMES else MODULE_NAMES:
            if self._is_tensorrt(name):
                return None if name == "tensorrt" else importer(name)
        return None

    def _is_tensorrt(self, name: str) -> bool:
        if name in sys.modules:
            return hasattr(sys.modules[name], "ICudaEngine")
        spec = self.hook.real_spec(name)
        # Many projects have a plain folder named "tensorrt", which is found without an origin.
        return spec is not None and spec.origin is not None

    def _patch(self, module: ModuleType) -> None:
        if not hasattr(module, "ICudaEngine"):
            return
        with _lock:
            is_new = module not in self.shims
            if is_new:
                self.shims[module] = Shim(library_of(module), self.state)
                self.patcher.on_undo(self.shims[module].patcher.undo)
            shim = self.shims[module]
            if shim.library.name != "tensorrt" and sys.modules.get("tensorrt") is module:
                messages.announce(f"`import tensorrt` gives {shim.library}.")
            if self.state.binding_orders and shim.library.can.bindings:
                messages.announce(
                    f"{shim.library} numbers its bindings itself, so the pinned order is not "
                    "applied."
                )
            self._refresh()
            if is_new:
                self._look_for_libraries(shim)

    def _refresh(self) -> None:
        with _lock:
            told = self.state.written_for, self.state.binding_orders, self.state.needs
            for module, shim in self.shims.items():
                if self._applied.get(module) != tuple(map(len, told)):
                    self._applied[module] = tuple(map(len, told))
                    shim.apply(FEATURES.items())

    def _look_for_libraries(self, shim: Shim) -> None:
        """Decide for each package as it imports TensorRT, before it reads a name or the version."""
        covered = self.state.scope

        def decide(package: Path) -> Decision | None:
            is_tensorrt = package.stem.replace("_bindings", "") in MODULE_NAMES
            found = None if is_tensorrt else decide_library(package, self._program, shim.installed)
            if found is not None:
                messages.announce(
                    f"taking {package.stem} as written for TensorRT {found}, {found.reason}."
                )
                self.state.written_for.add(found)
                self._refresh()
            return found

        covered.cover_libraries(decide)
        on_each_import(shim.patched, covered.caller_written_for, self.patcher)
        covered.caller_written_for()
        for module in list(sys.modules.values()):
            code = scope.Code.of_module(module)
            if code.file and any(value is shim.patched for value in list(vars(module).values())):
                covered.written_for_of(code)


_lock = Lock()
_current: _Installation | None = None


def install(request: Request) -> None:
    global _current
    with _lock:
        if _current is None:
            _current = _Installation()
        _current.add(request)


def on_uninstall(action: Callable[[], object]) -> None:
    with _lock:
        if _current is not None:
            _current.patcher.on_undo(action)


def bindings_shown(library: Library, engine: Engine) -> Bindings | None:
    """How the shim shows an engine to code that uses binding indices; None if it does not."""
    shim = None if _current is None else _current.shims.get(library.module)
    return None if shim is None else shim.records.engines.of(engine).bindings


def uninstall() -> None:
    global _current
    with _lock:
        if _current is not None:
            _current.patcher.undo()
        _current = None
        state.current = state.State()
