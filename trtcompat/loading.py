"""The two ways to get an engine: from a plan, and from ONNX."""

from __future__ import annotations

import os
from typing import Any, Iterable, Mapping, Sequence, Union

from trtcompat.backends.library import Library, find_tensorrt
from trtcompat.backends.loaded import LoadedEngine, choose_api, create_runtime
from trtcompat.backends.log import quote
from trtcompat.backends.plugins import load_plugins, plugin_paths
from trtcompat.cuda import find_provider
from trtcompat.cuda.failures import out_of_memory, says_out_of_memory
from trtcompat.engine import Engine
from trtcompat.errors import InputError, PlanError
from trtcompat.plan import diagnose, not_a_plan, read_plan

Path = Union[str, "os.PathLike[str]"]
Source = Union[Path, bytes, bytearray, memoryview]


def load(
    plan: Source,
    *,
    api: str = "auto",
    memory: str = "auto",
    device: int = 0,
    tensorrt: str = "auto",
    plugins: Iterable[Path] = (),
    max_runners: int = 4,
    cuda_graphs: bool = True,
    allow_host_code: bool = False,
) -> Engine:
    """Load a plan from a path or bytes. A plan is native code: trust it as you would a program.

    api: "bindings" or "tensors"; by default, named tensors where TensorRT has them.
    memory: "cuda-python" or "pycuda"; by default, the first that imports.
    tensorrt: "tensorrt", "tensorrt_rtx" or "tensorrt_lean"; by default, the first installed.
    plugins: custom plugin libraries to load first.
    max_runners: how many execution contexts `run` and `map` may use at once.
    cuda_graphs: replay calls from CUDA graphs, where the engine allows it.
    allow_host_code: accept a version-compatible plan, which embeds a runtime.
    """
    _check_max_runners(max_runners)
    source = read_plan(plan)
    problem = not_a_plan(source.plan)
    if problem:
        raise PlanError(problem)
    library = find_tensorrt(tensorrt)
    choose_api(library, api)
    provider = find_provider(memory, device)
    options = {
        "api": api,
        "memory": memory,
        "device": device,
        "tensorrt": tensorrt,
        "plugins": (paths := plugin_paths(plugins)),
        "max_runners": max_runners,
        "cuda_graphs": cuda_graphs,
        "allow_host_code": allow_host_code,
    }
    with provider.context.active():
        load_plugins(library, paths)
        loaded = LoadedEngine(library, _deserialize(library, source.plan, allow_host_code), api)
        return Engine(loaded, provider, source, options)


def build(
    model: Source,
    *,
    precision: str = "fp32",
    profiles: Sequence[Mapping[str, Any]] | None = None,
    workspace: int | None = None,
    timing_cache: Path | None = None,
    calibration: Iterable[Any] | None = None,
    calibration_cache: Path | None = None,
    calibration_method: str = "entropy",
    progress: bool | None = None,
    api: str = "auto",
    memory: str = "auto",
    device: int = 0,
    tensorrt: str = "auto",
    plugins: Iterable[Path] = (),
    max_runners: int = 4,
    cuda_graphs: bool = True,
) -> Engine:
    """Build an engine from an ONNX model, given as a path or bytes.

    precision: "fp32", "fp16" or "int8". The types of inputs and outputs stay as they are.
    profiles: for dynamic inputs, a list of {name: (min, opt, max)}.
    workspace: the most scratch memory that a layer may use, in bytes.
    timing_cache: a file that makes later builds faster; it is created or updated.
    calibration: for "int8", batches of typical inputs, each as `run` takes them.
    calibration_cache: a file of INT8 scales in TensorRT's format, to read or else to write.
    calibration_method: how scales are found from the batches.
    progress: show a progress bar; by default, on a terminal.

    The other options are those of `load`.
    """
    from trtcompat.builder import build_plan

    # Every option is checked before the build, which may take minutes.
    _check_max_runners(max_runners)
    library = find_tensorrt(tensorrt)
    choose_api(library, api)
    paths = plugin_paths(plugins)
    with find_provider(memory, device).context.active():
        load_plugins(library, paths)
        plan = build_plan(
            library,
            model,
            precision=precision,
            profiles=profiles,
            workspace=workspace,
            timing_cache=timing_cache,
            calibration=calibration,
            calibration_cache=calibration_cache,
            calibration_method=calibration_method,
            progress=progress,
        )
    return load(
        plan,
        api=api,
        memory=memory,
        device=device,
        tensorrt=tensorrt,
        plugins=paths,
        max_runners=max_runners,
        cuda_graphs=cuda_graphs,
    )


def _check_max_runners(max_runners: int) -> None:
    if not isinstance(max_runners, int) or max_runners < 1:
        raise InputError(f"max_runners must be a whole number from 1 up, not {max_runners!r}.")


def _deserialize(library: Library, plan: memoryview, allow_host_code: bool) -> Any:
    with library.log.capture() as errors:
        runtime = library.own(create_runtime(library))
        if allow_host_code and library.has("Runtime.engine_host_code_allowed"):
            runtime.engine_host_code_allowed = True
        engine = runtime.deserialize_cuda_engine(plan)
    if engine is not None:
        return engine
    if says_out_of_memory(*errors):
        raise out_of_memory("loading the plan", quote(*errors))
    raise PlanError(diagnose(plan, library, errors))
