"""`trtcompat doctor`: what is installed, what would be used, and what is wrong."""

from __future__ import annotations

import argparse
import contextlib
import importlib.util
import os
import platform
import re
import sys
from importlib import metadata
from typing import Callable

import trtcompat
from trtcompat.backends.shadowing import explain_hiding_file
from trtcompat.cli.options import add_stack_options, simulation
from trtcompat.cli.tables import print_table
from trtcompat.errors import SetupError, TrtCompatError
from trtcompat.extras import install_command

HELP = "show what is installed, what would be used and what is wrong; exit 1 if plans cannot run"

_RELEVANT = re.compile(r"(nvidia.)?tensorrt.*|cuda.(python|bindings)|pycuda|numpy|onnx.*|ml.dtypes")


def configure(parser: argparse.ArgumentParser) -> None:
    add_stack_options(parser)


def main(args: argparse.Namespace) -> int:
    python = f"{platform.python_version()} on {platform.system()} {platform.machine()}"
    print_table(
        ("installed", "version"),
        [("trtcompat", trtcompat.__version__), ("Python", python), *_installed_packages()],
    )
    checks: dict[str, Callable[[argparse.Namespace], str]] = {
        "TensorRT": _check_tensorrt,
        "GPU": _check_gpu,
    }
    rows, problems = [], []
    with simulation(args):
        for subject, check in checks.items():
            try:
                rows.append((subject, check(args)))
            except TrtCompatError as error:
                rows.append((subject, "not usable"))
                problems.append(str(error))
        if not problems:
            problems += _runtime_problems(args)
    print()
    print_table(("part", "would use (simulated)" if args.simulate else "would use"), rows)
    print()
    if not all(importlib.util.find_spec(name) for name in ("onnx", "onnxruntime")):
        print(f"Note: INT8, verify and the simulator need {install_command('onnx')}")
    print("\n".join(f"Problem: {problem}" for problem in problems) or "No problem found.")
    return int(bool(problems))


def _installed_packages() -> list[tuple[str, str]]:
    found = set()
    for package in metadata.distributions():
        with contextlib.suppress(KeyError, TypeError):  # a half-removed package has no name
            if _RELEVANT.fullmatch(name := package.metadata["Name"]):
                found.add((name, package.version))
    return sorted(found)


def _check_tensorrt(args: argparse.Namespace) -> str:
    from trtcompat.backends.library import find_tensorrt
    from trtcompat.backends.loaded import choose_api

    # A script in this folder would look here first. Importing the file would run it.
    hidden = explain_hiding_file([os.curdir, *sys.path])
    if hidden:
        raise SetupError(hidden)
    library = find_tensorrt(args.tensorrt)
    builder = "strongly typed builder" if library.can.strongly_typed else "weakly typed builder"
    return (
        f"{library}, through the {choose_api(library, args.api)} API; "
        f"{builder if library.can.builder else 'no builder'}"
    )


def _check_gpu(args: argparse.Namespace) -> str:
    from trtcompat.cuda import find_provider

    provider = find_provider(args.memory, args.device)
    with provider.context.active():
        free, total = provider.memory_info()
    return (
        f"{provider.device_name()} (device {provider.device}, {free / 2**30:.1f} of "
        f"{total / 2**30:.1f} GiB free), through {provider.name}, "
        f"{'with' if provider.driver else 'without'} CUDA graphs"
    )


def _runtime_problems(args: argparse.Namespace) -> list[str]:
    """Whether TensorRT starts on this GPU, which importing it does not show."""
    from trtcompat.backends.library import find_tensorrt
    from trtcompat.backends.loaded import create_runtime
    from trtcompat.backends.plugins import load_plugins
    from trtcompat.cuda import find_provider

    library = find_tensorrt(args.tensorrt)
    try:
        with find_provider(args.memory, args.device).context.active():
            load_plugins(library, args.plugins)
            create_runtime(library)
    except SetupError as error:
        return [str(error)]
    return []
