"""A deserialized TensorRT engine, behind the adapter that suits it."""

from __future__ import annotations

import contextlib
import warnings
from typing import Any, ContextManager

from trtcompat.backends.binding_indices import BindingEngine, ImplicitBatchEngine
from trtcompat.backends.both_apis import BothApisContext
from trtcompat.backends.kernel_cache import Guard, KernelCache, KernelFile
from trtcompat.backends.library import Library
from trtcompat.backends.log import quote
from trtcompat.backends.named_tensors import NamedTensorEngine
from trtcompat.backends.protocol import ContextAdapter, EngineAdapter
from trtcompat.errors import InputError, PlanError, SetupError

APIS = ("bindings", "tensors")
_OURS = r"trtcompat\.backends\."


def choose_api(library: Library, api: str) -> str:
    offered = [name for name in APIS if getattr(library.can, name)]
    if api == "auto":
        return offered[-1]
    if api not in APIS:
        raise InputError(f"Unknown api {api!r}. Choose auto, {', '.join(APIS)}.")
    if api not in offered:
        raise SetupError(f'{library} has no {api} API. Use api="auto" or api="{offered[0]}".')
    return api


def create_runtime(library: Library) -> Any:
    with library.log.capture() as errors:
        try:
            return library.trt.Runtime(library.log.logger)
        except TypeError as error:  # how pybind11 reports a factory that failed
            raise SetupError(
                f"{library} cannot start on this GPU. Check that the driver is new enough for "
                f"the CUDA it was built for, and that it supports the GPU.{quote(*errors)}"
            ) from error


def check_dla_core(library: Library, core: object, count: int) -> None:
    if core not in range(count):
        raise SetupError(
            f"There is no DLA core {core!r}: {library} sees {count}, numbered from 0. Only Jetson "
            "and DRIVE boards have any; elsewhere leave dla_core out."
        )


class LoadedEngine:
    """Every method needs the CUDA context to be current."""

    def __init__(
        self, library: Library, engine: Any, api: str, kernel_file: KernelFile | None
    ) -> None:
        if library.can.bindings and library.can.tensors:
            _hide_deprecations()
        self.library = library
        self.native = engine
        self._engine = library.unpatched(engine)
        self._adapters = _adapters_for(library, engine, api)
        self.adapter = self._adapters.get(choose_api(library, api)) or self._adapters["bindings"]
        self._refuse_other_formats()
        varies = any(tensor.sets_shapes or -1 in tensor.shape for tensor in self.adapter.tensors)
        compiles = library.can.compiles_at_run_time
        self.kernels = (
            KernelCache(library, engine, kernel_file, shared=not varies) if compiles else None
        )
        self.keeps_to_one_stream = (
            library.has("ICudaEngine.num_aux_streams") and not self._engine.num_aux_streams
        )
        """False if it may not: before 8.6 TensorRT does not say."""

    @property
    def activation_bytes(self) -> int:
        return int(self._engine.device_memory_size)

    def _refuse_other_formats(self) -> None:
        for profile in range(self.adapter.profile_count):
            for index, tensor in enumerate(self.adapter.tensors):
                layout = self.adapter.format_name(profile, index)
                if layout != "LINEAR":
                    raise PlanError(
                        f"Tensor {tensor.name!r} has the format {layout}, which is padded or "
                        "ordered unlike a plain array. Rebuild with LINEAR inputs and outputs: "
                        "leave allowed_formats unset, or drop trtexec's --inputIOFormats and "
                        "--outputIOFormats."
                    )

    def create_context(self, lock: ContextManager[Any], guard: Guard) -> ContextAdapter | None:
        """`lock` is used only where TensorRT's contexts are not safe from each other."""
        # On 8.5, set_input_shape fails at random while a context on another profile is in use.
        if len(self._adapters) == 1 or self.adapter.profile_count == 1:
            lock = contextlib.nullcontext()
        with lock:
            config = () if self.kernels is None else (self.kernels.new_config(guard),)
            context = self._engine.create_execution_context(*config)
        if context is None:
            return None
        if self.kernels is not None:
            self.kernels.save(if_new=True)  # now, since a server is more often killed than closed
        contexts = {api: adapter.adapt(context) for api, adapter in self._adapters.items()}
        api = self.adapter.api
        return BothApisContext(api, lock, **contexts) if len(contexts) > 1 else contexts[api]

    def serialize(self) -> Any:
        """A bytes-like plan."""
        with self.library.log.capture() as errors:
            plan = self._engine.serialize()
        if plan is None:
            raise PlanError(
                f"TensorRT cannot serialize this engine. Keep the plan it was loaded from."
                f"{quote(*errors)}"
            )
        return plan

    def close(self) -> None:
        """Destroy the engine now, while its CUDA context is current. Its contexts must be gone."""
        if self.kernels is not None:
            self.kernels.save()
        self.kernels = self._engine = self.native = None
        del self.adapter, self._adapters


def _hide_deprecations() -> None:
    """8.5 to 9 warn on each binding call. Python hides that, unless told to as by -W error."""
    for action, message, category, module, _ in warnings.filters:
        if issubclass(DeprecationWarning, category) and module != "__main__":
            if action == "ignore" and not message and (not module or module.pattern == _OURS):
                return
            break
    warnings.filterwarnings("ignore", "", DeprecationWarning, _OURS)


def _adapters_for(library: Library, engine: Any, api: str) -> dict[str, EngineAdapter]:
    """One for each API that can run the engine."""
    adapters: dict[str, EngineAdapter] = {}
    if library.can.implicit_batch and library.unpatched(engine).has_implicit_batch_dimension:
        if api == "tensors":
            raise InputError(
                'Only binding indices can run an implicit-batch engine. Use api="auto".'
            )
        return {"bindings": ImplicitBatchEngine(library, engine)}
    if library.can.bindings:
        adapters["bindings"] = BindingEngine(library, engine)
    if library.can.tensors:
        adapters["tensors"] = NamedTensorEngine(library, engine)
    return adapters
