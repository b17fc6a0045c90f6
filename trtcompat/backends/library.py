"""Finding the installed TensorRT and asking it, once, what it can do."""

from __future__ import annotations

import importlib
import os
from types import ModuleType
from typing import Any, Callable, NamedTuple, TypeVar, cast

from trtcompat.backends.log import Log
from trtcompat.backends.unpatched import Snapshot, UnpatchedView
from trtcompat.errors import InputError, SetupError
from trtcompat.extras import install_command
from trtcompat.locks import Lock

MODULE_NAMES = ("tensorrt", "tensorrt_rtx", "tensorrt_lean")
CHOICE_VARIABLE = "TRTCOMPAT_TENSORRT"

Native = TypeVar("Native")


class Capabilities(NamedTuple):
    """Features, since versions mislead: TensorRT-RTX calls itself 1.x."""

    bindings: bool
    tensors: bool
    builder: bool
    strongly_typed: bool
    int64: bool
    shared_profiles: bool
    formats_by_profile: bool
    compiles_at_run_time: bool
    implicit_batch: bool
    """Networks and engines may have one, and a new network does unless told otherwise."""
    time_kernels: bool
    keep_graphs_across_shapes: bool
    """NVIDIA calls a graph undefined once its context changes. Only RTX was seen to keep it."""
    keep_output_order: bool
    """Outputs are listed as declared. Before 10 they were listed as computed."""
    size_nonzero: bool
    """For an output that NonZero writes, 8.5 asks for the last run's size and writes on past it."""


class Library:
    """One TensorRT module. Create it, through `find_tensorrt`, before patching the module."""

    def __init__(self, module: ModuleType) -> None:
        self._snapshot = Snapshot(module)
        self.definition = self._snapshot.definition
        self.module: Any = module
        self.name = module.__name__
        self.version: str = module.__version__
        self.log = Log(module.ILogger)
        self.is_intercepted = False
        """Whether each engine call must reach TensorRT's methods, so that none may be replayed."""
        bindings = self.has("ICudaEngine.get_binding_name")
        builder = self.has("Builder")
        rtx = self.has("IRuntimeConfig.create_runtime_cache")
        self.can = Capabilities(
            bindings=bindings,
            tensors=self.has("IExecutionContext.execute_async_v3"),
            builder=builder,
            # BuilderFlag.FP16 is no test: RTX 1.4 has the member and fails the build.
            strongly_typed=builder and not self.has("Builder.platform_has_fast_fp16"),
            int64=self.has("DataType.INT64"),
            shared_profiles=not bindings,
            # An overload has no name to ask for; this enum came with it, in 8.6.
            formats_by_profile=not bindings or self.has("HardwareCompatibilityLevel"),
            compiles_at_run_time=rtx,
            implicit_batch=bindings,
            time_kernels=not rtx,
            keep_graphs_across_shapes=rtx,
            keep_output_order=not bindings,
            size_nonzero=not bindings,
        )

    def __str__(self) -> str:
        return f"{self.name} {self.version}"

    def has(self, dotted_name: str) -> bool:
        """Whether TensorRT itself has a name, such as "Builder.build_engine"."""
        return self._snapshot.has(dotted_name)

    def intercept(self, owner: str, name: str, wrap: Callable[[Any], Any]) -> Callable[[], None]:
        """Wrap a method of TensorRT for all callers, `unpatched` included. Returns the undoing."""
        cls = getattr(self.trt, owner)
        stored = vars(cls)[name]
        self._snapshot.replace(cls, name, wrap(getattr(cls, name)))
        self.is_intercepted = True

        def undo() -> None:
            self._snapshot.replace(cls, name, stored)
            self.is_intercepted = False

        return undo

    def unpatched(self, target: Native) -> Native:
        """An object, a class or the module with only TensorRT's own attributes.

        Pass the target itself, not this view, as an argument to TensorRT.
        """
        return cast(Native, UnpatchedView(self._snapshot, target))

    @property
    def trt(self) -> Any:
        """The module's own names."""
        return self.unpatched(self.module)


_libraries: dict[ModuleType, Library] = {}
_lock = Lock()


def find_tensorrt(name: str = "auto") -> Library:
    """The named module, or else $TRTCOMPAT_TENSORRT, or else the first that is installed."""
    if name == "auto":
        name = os.environ.get(CHOICE_VARIABLE) or "auto"
    if name != "auto" and name not in MODULE_NAMES:
        raise InputError(
            f"Unknown TensorRT module {name!r}. Choose auto, {', '.join(MODULE_NAMES)} "
            f"(in the call, or in ${CHOICE_VARIABLE})."
        )
    candidates = MODULE_NAMES if name == "auto" else (name,)
    for candidate in candidates:
        module = _import_if_installed(candidate)
        if module is not None:
            return library_of(module)
    raise SetupError(
        f"TensorRT is not installed (looked for {', '.join(candidates)}). Install it with: "
        f"{install_command('tensorrt')}, or {install_command('rtx')} for TensorRT-RTX. On a "
        "Jetson, use the system's Python or a venv made with --system-site-packages. Without a "
        "GPU, try --simulate 11.4 or trtcompat.testing.simulate('11.4')."
    )


def library_of(module: ModuleType) -> Library:
    with _lock:
        if module not in _libraries:
            _libraries[module] = Library(module)
        return _libraries[module]


def _import_if_installed(name: str) -> ModuleType | None:
    try:
        module = importlib.import_module(name)
    except (ImportError, OSError) as error:
        if isinstance(error, ModuleNotFoundError) and error.name == name:
            return None
        # Going on to another module would hide the fault and change which plans load.
        raise SetupError(
            f"{name} is installed but cannot be imported: {error}. Reinstall it, or put its "
            f"libraries on the loader's path; ${CHOICE_VARIABLE} chooses another module."
        ) from error
    # Many projects have a folder named "tensorrt", which imports as an empty package.
    return module if hasattr(module, "ICudaEngine") else None
