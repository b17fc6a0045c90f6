"""From an ONNX model to a serialized plan."""

from __future__ import annotations

import logging
import os
from pathlib import Path
from typing import Any

from trtcompat.backends.library import Library
from trtcompat.backends.log import quote
from trtcompat.builder.editor import NetworkEditor
from trtcompat.builder.half_search import build_as_asked
from trtcompat.builder.int8.scales import find_scales
from trtcompat.builder.mending.rtx_faults import avoid_faults
from trtcompat.builder.model import OnnxModel
from trtcompat.builder.options import BuildOptions
from trtcompat.builder.parsing import parse_model
from trtcompat.builder.profiles import add_profiles
from trtcompat.builder.progress import BuildProgress
from trtcompat.builder.settings import apply_settings
from trtcompat.builder.timing_cache import timing_cache_file
from trtcompat.builder.translation import Translation, is_quantized
from trtcompat.cuda.failures import says_out_of_memory
from trtcompat.errors import BuildError, OutOfMemoryError, SetupError
from trtcompat.extras import install_command
from trtcompat.files import Source

_log = logging.getLogger("trtcompat")


def build_plan(library: Library, model: Source | OnnxModel, **keywords: Any) -> Any:
    """The plan, as a bytes-like object. The caller loads plugins and selects the GPU."""
    options = BuildOptions(**keywords)
    precision, workspace = options.precision, options.workspace
    source = model if isinstance(model, OnnxModel) else OnnxModel.read(model)
    builder = create_builder(library)
    config = library.unpatched(builder).create_builder_config()
    apply_settings(library, builder, config, options)

    with BuildProgress(f"Building {source} in {precision}", options.progress) as bars:
        # Parsed before calibrating, so that a bad model or profile is reported without the wait.
        parsed = parse_model(library, builder, source)
        add_profiles(library, builder, parsed.network, config, options.profiles)
        mending = NetworkEditor(library, parsed.network)  # holds the weights that it adds
        avoid_faults(mending)
        scales = {}
        if precision == "int8" and not is_quantized(library, parsed.network):
            scales = find_scales(library, builder, parsed.network, source, options)
        elif options.calibrating and precision == "int8":
            _log.warning("Not calibrating: %s is quantized already, and keeps its scales.", source)

        translation = Translation(
            half=precision == "fp16",
            bfloat16=precision == "bf16",
            int8=precision == "int8",
            scales=scales,
        )
        keeping = options.keep_fp32, options.calibration, options.tolerance
        with timing_cache_file(library, config, _optional_path(options.timing_cache)):
            with library.log.capture() as errors, bars.watching(library, config):
                plan = build_as_asked(
                    library, builder, parsed.network, config, translation, *keeping
                )
            if plan is None:
                raise _refusal(f"{library} cannot build {source}", precision, workspace, errors)
    return plan


def _optional_path(path: str | os.PathLike[str] | None) -> Path | None:
    return None if path is None else Path(path)


def create_builder(library: Library) -> Any:
    if not library.can.builder:
        raise SetupError(
            f"{library} is a runtime without a builder. Build with the full TensorRT "
            f"({install_command('tensorrt')}, then tensorrt='tensorrt'), and load the plan here."
        )
    with library.log.capture() as errors:
        try:
            return library.trt.Builder(library.log.logger)
        except TypeError as error:  # how the bindings report a null builder
            raise SetupError(
                f"{library} cannot start its builder, which needs a GPU and a driver that it "
                f"supports. `trtcompat doctor` says what is missing.{quote(*errors)}"
            ) from error


def _refusal(subject: str, precision: str, workspace: int | None, errors: list[str]) -> Exception:
    said = quote(*errors)
    if says_out_of_memory(*errors) and workspace is None:
        return OutOfMemoryError(
            f"{subject}: the GPU's memory ran out. Free some, or lower the profiles' maxima.{said}"
        )
    if "fp16 is not configured" in said:
        return BuildError(
            f"{subject} in {precision}: the model has FP16 tensors, which TensorRT 8 to 10 takes "
            f"only with precision 'fp16'. Ask for that, or export the model in FP32.{said}"
        )
    cures = []
    if workspace is not None:
        cures.append(
            f"The workspace limit of {workspace} bytes may be too small: raise or drop it."
        )
    if precision != "fp32":
        cures.append(
            f"It may lack {precision} kernels for a layer. No other precision was tried; "
            "ask for one if it will do."
        )
    cures.append("Check that the model is valid at each profile's min, opt and max.")
    return BuildError(f"{subject} in {precision}. {' '.join(cures)}{said}")
