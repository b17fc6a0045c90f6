"""`trtcompat build`: an ONNX model in, a plan out."""

from __future__ import annotations

import argparse
import contextlib
import re
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

from trtcompat.cli.options import add_stack_options, parse_count, parse_size, simulation
from trtcompat.cli.outputs import check_output
from trtcompat.errors import PlanError, SetupError
from trtcompat.files import is_special, write_atomically

if TYPE_CHECKING:
    from trtcompat.cuda.provider import Provider

HELP = "build a plan from an ONNX model"

_INTERRUPTED = 130  # as a shell reports Ctrl-C
_SHAPE = r"-?\d+(?:x-?\d+)*"
_RANGE = re.compile(rf"([^=]+)=({_SHAPE}(?::{_SHAPE}:{_SHAPE})?)")


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", type=Path, help="the ONNX file")
    parser.add_argument(
        "-o", "--output", type=Path, metavar="PLAN", help="default: the model's name with .engine"
    )
    parser.add_argument("--precision", choices=("fp32", "fp16", "bf16", "int8"), default="fp32")
    parser.add_argument(
        "--profile",
        action="append",
        type=_parse_profile,
        dest="profiles",
        metavar="NAME=MIN:OPT:MAX[,NAME=...]",
        help="the shapes of the dynamic inputs, such as x=1x3:4x3:8x3, or x=4x3 for just one; "
        "repeat it for several profiles",
    )
    parser.add_argument(
        "--workspace", type=parse_size, metavar="SIZE", help="limit scratch memory, such as 512M"
    )
    parser.add_argument(
        "--timing-cache", type=Path, metavar="FILE", help="reuse and extend kernel timings"
    )
    parser.add_argument("--no-progress", action="store_false", dest="progress", default=None)
    parser.add_argument(
        "--cache", action="store_true", help="reuse the plan if nothing that went into it changed"
    )
    parser.add_argument(
        "--cache-dir",
        type=Path,
        dest="cache",
        metavar="FOLDER",
        default=False,
        help="as --cache, in this folder",
    )
    settings = parser.add_argument_group("builder settings")
    settings.add_argument("--optimization-level", type=int, choices=range(6))
    settings.add_argument("--no-tf32", action="store_false", dest="tf32")
    settings.add_argument("--refittable", action="store_true")
    settings.add_argument("--version-compatible", action="store_true")
    settings.add_argument(
        "--hardware-compatibility", choices=("ampere_plus", "same_compute_capability")
    )
    narrow = parser.add_argument_group("FP16, BF16 and INT8")
    narrow.add_argument(
        "--keep-fp32",
        action="append",
        default=[],
        metavar="PATTERN",
        help="keep the layers with this name in FP32, where * is any text; may be repeated",
    )
    narrow.add_argument(
        "--tolerance",
        type=float,
        help="with --calibration, the relative error that FP16 or BF16 must stay within",
    )
    narrow.add_argument(
        "--calibration",
        nargs="+",
        type=Path,
        metavar="FILE",
        help="typical inputs, one batch a file: .npy, or .npz with an array for each input",
    )
    narrow.add_argument(
        "--calibration-batch",
        type=parse_count,
        metavar="N",
        help="cut each file into batches of N along the first axis, to save memory",
    )
    narrow.add_argument(
        "--calibration-cache",
        type=Path,
        metavar="FILE",
        help="scales in TensorRT's format: used if the file exists, else written",
    )
    narrow.add_argument("--calibration-method", choices=("entropy", "minmax"), default="entropy")
    add_stack_options(parser)


def main(args: argparse.Namespace) -> int:
    output = args.output or args.model.parent / f"{args.model.stem}.engine"
    _check_output(args, output)
    try:
        with simulation(args):
            _write_plan(args, output)
    except KeyboardInterrupt:
        print("trtcompat: the build was cancelled.", file=sys.stderr)
        return _INTERRUPTED
    return 0


def _check_output(args: argparse.Namespace, output: Path) -> None:
    from trtcompat.builder.model import OnnxModel

    read = {
        "model": [args.model],
        "model's weights": OnnxModel.read(args.model).external_files()
        if args.model.is_file()
        else [],
        "calibration data": args.calibration or [],
        "calibration cache": [args.calibration_cache],
        "timing cache": [args.timing_cache],
        "plugin library": args.plugins,
    }
    check_output(output, "plan", read)


def _write_plan(args: argparse.Namespace, output: Path) -> None:
    from trtcompat.backends.library import find_tensorrt
    from trtcompat.backends.plugins import load_plugins, plugin_paths
    from trtcompat.builder.options import BuildOptions
    from trtcompat.builder.plan_cache import with_plan
    from trtcompat.cli.array_files import read_batches
    from trtcompat.keywords import options_among

    options = BuildOptions(**options_among(BuildOptions, vars(args)))
    if args.calibration:
        options.calibration = read_batches(args.calibration, args.calibration_batch)
    library, plugins = find_tensorrt(args.tensorrt), plugin_paths(args.plugins)
    provider = _provider_if_any(args)
    with contextlib.nullcontext() if provider is None else provider.context.active():
        load_plugins(library, plugins)
        plan = with_plan(
            lambda built: memoryview(built), library, args.model, options, provider, plugins
        )
    try:
        write_atomically(output, plan)
    except OSError as error:
        raise PlanError(f"Cannot write the plan to {str(output)!r}: {error}.") from error
    built_by = library if args.simulate is None else f"simulated {library}"
    print(
        f"Wrote {output} ({args.precision}, {plan.nbytes / 2**20:.1f} MiB, for {built_by})",
        file=sys.stderr if is_special(output) else sys.stdout,  # it may be stdout itself
    )


def _provider_if_any(args: argparse.Namespace) -> Provider | None:
    from trtcompat.cuda import find_provider

    try:
        return find_provider(args.memory, args.device)
    except SetupError:
        # TensorRT finds the first GPU by itself, and TensorRT-RTX builds without any.
        if (args.memory, args.device) != ("auto", 0):
            raise
        return None


def _parse_profile(text: str) -> dict[str, Any]:
    profile = {}
    for entry in text.split(","):
        match = _RANGE.fullmatch(entry.strip())
        if match is None:
            raise argparse.ArgumentTypeError(
                f"{entry!r} is not like x=1x3:4x3:8x3 (min:opt:max) or x=4x3"
            )
        shapes = [tuple(map(int, shape.split("x"))) for shape in match[2].split(":")]
        profile[match[1]] = shapes if len(shapes) == 3 else shapes * 3
    return profile
