"""Choosing a TensorRT and a GPU, and deserializing a plan there."""

from __future__ import annotations

import os
from dataclasses import dataclass
from typing import Iterable

from trtcompat.backends.library import Library, find_tensorrt
from trtcompat.backends.loaded import LoadedEngine, choose_api, create_runtime
from trtcompat.backends.log import quote
from trtcompat.backends.plugins import load_plugins, plugin_paths
from trtcompat.cuda import find_provider
from trtcompat.cuda.failures import out_of_memory, says_out_of_memory
from trtcompat.cuda.provider import Provider
from trtcompat.errors import InputError, PlanError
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
    cuda_graphs: replay calls from CUDA graphs, where the engine allows it.
    allow_host_code: accept a version-compatible plan, which embeds a runtime.
    """

    api: str = "auto"
    memory: str = "auto"
    device: int = 0
    tensorrt: str = "auto"
    plugins: Iterable[str | os.PathLike[str]] = ()
    max_runners: int = 4
    cuda_graphs: bool = True
    allow_host_code: bool = False

    def __post_init__(self) -> None:
        if not isinstance(self.max_runners, int) or self.max_runners < 1:
            raise InputError(
                f"max_runners must be a whole number from 1 up, not {self.max_runners!r}."
            )
        self.plugins = plugin_paths(self.plugins)


def start(options: LoadOptions) -> tuple[Library, Provider]:
    """The chosen TensorRT, with its plugins loaded, and the chosen GPU."""
    library = find_tensorrt(options.tensorrt)
    choose_api(library, options.api)
    provider = find_provider(options.memory, options.device)
    with provider.context.active():
        load_plugins(library, plugin_paths(options.plugins))
    return library, provider


def deserialize(library: Library, plan: memoryview, options: LoadOptions) -> LoadedEngine:
    with library.log.capture() as errors:
        runtime = library.own(create_runtime(library))
        if options.allow_host_code and library.has("Runtime.engine_host_code_allowed"):
            runtime.engine_host_code_allowed = True
        engine = runtime.deserialize_cuda_engine(plan)
    if engine is not None:
        return LoadedEngine(library, engine, options.api)
    if says_out_of_memory(*errors):
        raise out_of_memory("loading the plan", quote(*errors))
    raise PlanError(diagnose(plan, library, errors))
