"""`trtcompat build`: an ONNX model in, a plan out."""

from __future__ import annotations

import argparse
import contextlib
import os
import re
import sys
from pathlib import Path
from typing import Any, Iterator

from trtcompat.cli.options import add_stack_options, simulation
from trtcompat.errors import InputError, PlanError, SetupError

HELP = "build a plan from an ONNX model"

_INTERRUPTED = 130  # as a shell reports Ctrl-C
_SHAPE = r"-?\d+(?:x-?\d+)*"
_RANGE = re.compile(rf"([^=]+)=({_SHAPE}(?::{_SHAPE}:{_SHAPE})?)")


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", type=Path, help="the ONNX file")
    parser.add_argument(
        "-o", "--output", type=Path, metavar="PLAN", help="default: the model's name with .engine"
    )
    parser.add_argument("--precision", choices=("fp32", "fp16", "int8"), default="fp32")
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
        "--workspace", type=_parse_size, metavar="SIZE", help="limit scratch memory, such as 512M"
    )
    parser.add_argument(
        "--timing-cache", type=Path, metavar="FILE", help="reuse and extend kernel timings"
    )
    parser.add_argument("--no-progress", action="store_false", dest="progress", default=None)
    int8 = parser.add_argument_group("INT8")
    int8.add_argument(
        "--calibration",
        nargs="+",
        type=Path,
        metavar="FILE",
        help="typical inputs, one batch a file: .npy, or .npz with an array for each input",
    )
    int8.add_argument(
        "--calibration-batch",
        type=_parse_count,
        metavar="N",
        help="cut each file into batches of N along the first axis, to save memory",
    )
    int8.add_argument(
        "--calibration-cache",
        type=Path,
        metavar="FILE",
        help="scales in TensorRT's format: used if the file exists, else written",
    )
    int8.add_argument("--calibration-method", choices=("entropy", "minmax"), default="entropy")
    add_stack_options(parser)


def main(args: argparse.Namespace) -> int:
    output = args.output or args.model.parent / f"{args.model.stem}.engine"
    _check_output(output, args.model)
    try:
        with simulation(args):
            _write_plan(args, output)
    except KeyboardInterrupt:
        print("trtcompat: the build was cancelled.", file=sys.stderr)
        return _INTERRUPTED
    return 0


def _write_plan(args: argparse.Namespace, output: Path) -> None:
    from trtcompat.backends.library import find_tensorrt
    from trtcompat.backends.plugins import load_plugins
    from trtcompat.builder import build_plan
    from trtcompat.builder.options import BuildOptions
    from trtcompat.files import write_atomically
    from trtcompat.keywords import options_among

    library = find_tensorrt(args.tensorrt)
    with _on_device(args):
        load_plugins(library, args.plugins)
        options = options_among(BuildOptions, vars(args))
        if args.calibration:
            options["calibration"] = _batches(args.calibration, args.calibration_batch)
        plan = build_plan(library, args.model, **options)
    try:
        write_atomically(output, plan)
    except OSError as error:
        raise PlanError(f"Cannot write the plan to {str(output)!r}: {error}.") from error
    mebibytes = memoryview(plan).nbytes / 2**20
    built_by = library if args.simulate is None else f"simulated {library}"
    print(f"Wrote {output} ({args.precision}, {mebibytes:.1f} MiB, for {built_by})")


def _check_output(output: Path, model: Path) -> None:
    """Before the build, which may take minutes."""
    if output.resolve() == model.resolve():
        raise InputError(f"The plan would replace the model {str(model)!r}. Name another with -o.")
    if output.is_dir() or not os.access(output.parent, os.W_OK):
        raise InputError(
            f"Cannot write the plan to {str(output)!r}. With -o, name a file in a folder that "
            "exists and is writable."
        )


@contextlib.contextmanager
def _on_device(args: argparse.Namespace) -> Iterator[None]:
    from trtcompat.cuda import find_provider

    with contextlib.ExitStack() as stack:
        try:
            stack.enter_context(find_provider(args.memory, args.device).context.active())
        except SetupError:
            # TensorRT finds the first GPU by itself, and TensorRT-RTX builds without any.
            if (args.memory, args.device) != ("auto", 0):
                raise
        yield


def _batches(paths: list[Path], size: int | None) -> Iterator[Any]:
    from trtcompat.cli.array_files import read_arrays

    for path in paths:
        arrays = read_arrays(path)
        if size is None:
            yield arrays
        elif isinstance(arrays, dict):
            count = max(map(len, arrays.values()), default=0)
            for start in range(0, count, size):
                yield {name: array[start : start + size] for name, array in arrays.items()}
        else:
            yield from (arrays[start : start + size] for start in range(0, len(arrays), size))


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


def _parse_size(text: str) -> int:
    match = re.fullmatch(r"(\d+(?:\.\d+)?) ?(B|[KMG](?:i?B)?)", text, re.IGNORECASE)
    if match is None:  # a bare number is MiB to trtexec and bytes to polygraphy
        raise argparse.ArgumentTypeError(f"{text!r} is not a size with a unit, like 512M or 2G")
    return int(float(match[1]) * 1024 ** "BKMG".index(match[2][0].upper()))


def _parse_count(text: str) -> int:
    if not text.isdecimal() or int(text) == 0:
        raise argparse.ArgumentTypeError(f"{text!r} is not a positive whole number")
    return int(text)
