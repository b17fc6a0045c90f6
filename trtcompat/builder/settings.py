"""Applying build options to a builder config, so that each means the same on every TensorRT."""

from __future__ import annotations

from typing import Any

from trtcompat.backends.library import Library
from trtcompat.backends.loaded import check_dla_core
from trtcompat.builder.options import BuildOptions
from trtcompat.errors import SetupError

_RTX_HAS_NO_USE = "TensorRT-RTX ignores or fails it"


def apply_settings(library: Library, builder: Any, config: Any, options: BuildOptions) -> None:
    trt, unpatched = library.trt, library.unpatched(config)

    def require(option: str, name: str, since: str, *, on_rtx: bool = True) -> None:
        refused = library.can.compiles_at_run_time and not on_rtx
        if refused or not library.has(name):
            reason = _RTX_HAS_NO_USE if refused else f"It came in TensorRT {since}"
            raise SetupError(
                f"{library} lacks {option}={getattr(options, option)!r}. {reason}. Leave it out."
            )

    if options.workspace is not None:
        unpatched.set_memory_pool_limit(trt.MemoryPoolType.WORKSPACE, int(options.workspace))
    if options.optimization_level is not None:
        require("optimization_level", "IBuilderConfig.builder_optimization_level", "8.6")
        unpatched.builder_optimization_level = int(options.optimization_level)
    if not options.tf32:
        require("tf32", "BuilderFlag.TF32", "7.1", on_rtx=False)
        unpatched.clear_flag(trt.BuilderFlag.TF32)
    if options.refittable:
        unpatched.set_flag(trt.BuilderFlag.REFIT)
    if options.version_compatible:
        require("version_compatible", "BuilderFlag.VERSION_COMPATIBLE", "8.6", on_rtx=False)
        unpatched.set_flag(trt.BuilderFlag.VERSION_COMPATIBLE)
    if options.hardware_compatibility is not None:
        level = options.hardware_compatibility.upper()
        since = "8.6" if level == "AMPERE_PLUS" else "10.9"
        require(
            "hardware_compatibility", f"HardwareCompatibilityLevel.{level}", since, on_rtx=False
        )
        unpatched.hardware_compatibility_level = getattr(trt.HardwareCompatibilityLevel, level)
    if options.dla_core is not None:
        check_dla_core(library, options.dla_core, library.unpatched(builder).num_DLA_cores)
        unpatched.default_device_type, unpatched.DLA_core = trt.DeviceType.DLA, options.dla_core
        unpatched.set_flag(trt.BuilderFlag.GPU_FALLBACK)
    if options.configure is not None:
        options.configure(config)
