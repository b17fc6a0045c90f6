"""Options that several commands share."""

from __future__ import annotations

import argparse
import contextlib
import re
from pathlib import Path
from typing import ContextManager, Iterator

import trtcompat
from trtcompat.backends.library import MODULE_NAMES


def add_simulate_option(parser: argparse._ActionsContainer) -> None:
    parser.add_argument(
        "--simulate",
        metavar="VERSION",
        help="use the simulator of this TensorRT version, such as 8.6 or 11.4; needs no GPU",
    )


def add_stack_options(parser: argparse.ArgumentParser) -> None:
    """The choices that `trtcompat.load` and `trtcompat.build` both take."""
    group = parser.add_argument_group("TensorRT and CUDA")
    group.add_argument("--tensorrt", choices=("auto", *MODULE_NAMES), default="auto")
    group.add_argument("--api", choices=("auto", "bindings", "tensors"), default="auto")
    group.add_argument("--memory", choices=("auto", "cuda-python", "pycuda"), default="auto")
    group.add_argument("--device", type=int, default=0, metavar="N", help="the GPU (default 0)")
    group.add_argument(
        "--plugin",
        action="append",
        default=[],
        dest="plugins",
        metavar="LIBRARY",
        help="load a custom plugin library; may be repeated",
    )
    group.add_argument("--dla-core", type=int, metavar="N", help="use this DLA core of a Jetson")
    add_simulate_option(group)


def add_plan_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("plan", type=Path, help="the plan file")
    parser.add_argument(
        "--allow-host-code", action="store_true", help="accept a version-compatible plan"
    )
    add_stack_options(parser)


@contextlib.contextmanager
def loaded_engine(args: argparse.Namespace) -> Iterator[trtcompat.Engine]:
    """The engine that `add_plan_options` asked for."""
    from trtcompat.keywords import options_among
    from trtcompat.loading import LoadOptions

    options = options_among(LoadOptions, vars(args))
    with simulation(args), trtcompat.load(args.plan, **options) as engine:
        yield engine


def simulation(args: argparse.Namespace) -> ContextManager[object]:
    """The simulator if --simulate names a version, else nothing."""
    if args.simulate is None:
        return contextlib.nullcontext()
    from trtcompat.testing import simulate

    return simulate(args.simulate)


def parse_size(text: str) -> int:
    match = re.fullmatch(r"(\d+(?:\.\d+)?) ?(B|[KMG](?:i?B)?)", text, re.IGNORECASE)
    if match is None:  # a bare number is MiB to trtexec and bytes to polygraphy
        raise argparse.ArgumentTypeError(f"{text!r} is not a size with a unit, like 512M or 2G")
    return int(float(match[1]) * 1024 ** "BKMG".index(match[2][0].upper()))


def parse_count(text: str) -> int:
    if not text.isdecimal() or int(text) == 0:
        raise argparse.ArgumentTypeError(f"{text!r} is not a positive whole number")
    return int(text)
