"""Choosing a TensorRT and a GPU, and deserializing a plan there."""

from __future__ import annotations

import os
from dataclasses import dataclass
from typing import Iterable

from trtcompat.backends.kernel_cache import KernelFile
from trtcompat.backends.library import Library, find_tensorrt
from trtcompat.backends.loaded import LoadedEngine, check_dla_core, choose_api, create_runtime
from trtcompat.backends.log import quote
from trtcompat.backends.plugins import load_plugins, plugin_paths
from trtcompat.cache.store import Place, check_place
from trtcompat.cuda import find_provider
from trtcompat.cuda.failures import out_of_memory, says_out_of_memory
from trtcompat.cuda.provider import Provider
from trtcompat.errors import InputError, PlanError
from trtcompat.execution.graphs import GraphPolicy
from trtcompat.plan import diagnose


@dataclass
class LoadOptions:
    """
    api: "bindings" or "tensors"; by default, named tensors where TensorRT has them.
    memory: "cuda-python" or "pycuda"; by default, the first that imports.
    device: the GPU's number.
    tensorrt: "tensorrt", "tensorrt_rtx" or "tensorrt_lean"; by default, the first installed.
    plugins: custom plugin libraries to load first.
    max_runners: how many execution contexts `run` and `map` may use at once.
    cuda_graphs: replay calls from CUDA graphs; "always" captures beside other threads too.
    allow_host_code: accept a version-compatible plan, which embeds a runtime.
    dla_core: for a plan that was built for the DLA, the core to run on.
    kernel_cache: keep TensorRT-RTX's compiled kernels on disk; True, False or a folder.
    """

    api: str = "auto"
    memory: str = "auto"
    device: int = 0
    tensorrt: str = "auto"
    plugins: Iterable[str | os.PathLike[str]] = ()
    max_runners: int = 4
    cuda_graphs: GraphPolicy = True
    allow_host_code: bool = False
    dla_core: int | None = None
    kernel_cache: Place = True

    def __post_init__(self) -> None:
        if not isinstance(self.max_runners, int) or self.max_runners < 1:
            raise InputError(
                f"max_runners must be a whole number from 1 up, not {self.max_runners!r}."
            )
        if isinstance(self.cuda_graphs, str) and self.cuda_graphs != "always":
            raise InputError(f'cuda_graphs is True, False or "always", not {self.cuda_graphs!r}.')
        check_place("kernel_cache", self.kernel_cache)
        self.plugins = plugin_paths(self.plugins)


def start(options: LoadOptions) -> tuple[Library, Provider]:
    """The chosen TensorRT, with its plugins loaded, and the chosen GPU."""
    library = find_tensorrt(options.tensorrt)
    choose_api(library, options.api)
    provider = find_provider(options.memory, options.device)
    with provider.context.active():
        load_plugins(library, plugin_paths(options.plugins))
    return library, provider


def deserialize(
    library: Library, provider: Provider, plan: memoryview, options: LoadOptions
) -> LoadedEngine:
    with library.log.capture() as errors:
        runtime = library.unpatched(create_runtime(library))
        if options.allow_host_code and library.has("Runtime.engine_host_code_allowed"):
            runtime.engine_host_code_allowed = True
        if options.dla_core is not None:
            check_dla_core(library, options.dla_core, runtime.num_DLA_cores)
            runtime.DLA_core = options.dla_core
        engine = runtime.deserialize_cuda_engine(plan)
    if engine is not None:
        kernels = None
        if options.kernel_cache and library.can.compiles_at_run_time:
            kernels = KernelFile(options.kernel_cache, library, provider.device_name(), plan)
        return LoadedEngine(library, engine, options.api, kernels)
    if says_out_of_memory(*errors):
        raise out_of_memory("loading the plan", quote(*errors))
    raise PlanError(diagnose(plan, library, errors))
