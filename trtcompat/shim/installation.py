"""What `install` and `uninstall` do, in order."""

from __future__ import annotations

import os
import sys
import threading
from types import ModuleType
from typing import Iterable, NamedTuple

from trtcompat.backends.library import CHOICE_VARIABLE, MODULE_NAMES, library_of
from trtcompat.errors import InputError
from trtcompat.shim import eras, messages, scope, state
from trtcompat.shim.core import Shim
from trtcompat.shim.cuda import cuda_python, real_pycuda
from trtcompat.shim.features.bindings import order
from trtcompat.shim.features.table import FEATURES
from trtcompat.shim.importing import ImportHook, Load, importer
from trtcompat.shim.patching import Patcher


class Request(NamedTuple):
    """The arguments of one `install`, checked. It can be sent to a child process."""

    code: scope.Code
    written_for: eras.WrittenFor
    packages: tuple[str, ...]
    binding_orders: tuple[order.Order, ...]

    @classmethod
    def parse(
        cls, code: scope.Code, written_for: object, packages: Iterable[str], binding_order: object
    ) -> Request:
        version = eras.WrittenFor.parse(eras.DEFAULT if written_for is None else written_for)
        orders = order.parse(binding_order)
        if orders and not eras.has_bindings(version.era):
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
        self.state = state.current = state.State()
        self.patcher = Patcher()
        self.hook = ImportHook(self.patcher)
        self.shims: dict[ModuleType, Shim] = {}
        self._applied: dict[ModuleType, tuple[int, int]] = {}
        self.hook.substitute("tensorrt", self._other_tensorrt)
        cuda_python.install(self.hook, self.patcher)
        real_pycuda.install(self.hook, self.patcher)

    def add(self, request: Request) -> None:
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
            if module not in self.shims:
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
            asked = len(self.state.written_for), len(self.state.binding_orders)
            if self._applied.get(module) != asked:
                self._applied[module] = asked
                shim.apply(FEATURES.items())


_lock = threading.RLock()
_current: _Installation | None = None


def install(request: Request) -> None:
    global _current
    with _lock:
        if _current is None:
            _current = _Installation()
        _current.add(request)


def uninstall() -> None:
    global _current
    with _lock:
        if _current is not None:
            _current.patcher.undo()
        _current = None
        state.current = state.State()
