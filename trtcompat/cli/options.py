"""Options that several commands share."""

from __future__ import annotations

import argparse
import contextlib
from typing import Any, ContextManager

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
    add_simulate_option(group)


def stack_options(args: argparse.Namespace) -> dict[str, Any]:
    """What `add_stack_options` parsed, as keywords for `load` and `build`."""
    return {key: getattr(args, key) for key in ("tensorrt", "api", "memory", "device", "plugins")}


def simulation(args: argparse.Namespace) -> ContextManager[object]:
    """The simulator if --simulate names a version, else nothing."""
    if args.simulate is None:
        return contextlib.nullcontext()
    from trtcompat.testing import simulate

    return simulate(args.simulate)
