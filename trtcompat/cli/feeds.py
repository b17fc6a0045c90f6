"""The inputs that `infer`, `verify` and `bench` run: from a file, or made up."""

from __future__ import annotations

import argparse
import re
from pathlib import Path
from typing import TYPE_CHECKING

from trtcompat.errors import InputError

if TYPE_CHECKING:
    from trtcompat.dtypes import Array
    from trtcompat.engine import Engine


def add_feed_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_mutually_exclusive_group()
    group.add_argument(
        "--input",
        type=Path,
        metavar="FILE",
        help=".npy, or .npz with an array for each input; default: random values",
    )
    group.add_argument(
        "--shape",
        action="append",
        default=[],
        type=_parse_shape,
        dest="shapes",
        metavar="NAME=SHAPE",
        help="the shape of a random input, such as x=4x3; default: the first profile's optimum",
    )


def chosen_feeds(engine: Engine, args: argparse.Namespace) -> dict[str, Array]:
    """What `add_feed_options` asked for."""
    if args.input is None:
        return _random_feeds(engine, dict(args.shapes))
    return read_feeds(engine, args.input)


def read_feeds(engine: Engine, path: Path) -> dict[str, Array]:
    from trtcompat.cli.array_files import read_arrays

    arrays = read_arrays(path)
    if isinstance(arrays, dict):
        return arrays
    names = [spec.name for spec in engine.inputs]
    if len(names) != 1:
        raise InputError(
            f"{str(path)!r} holds one array, but the engine's inputs are {names}. Write a .npz "
            "file with an array for each: numpy.savez(path, **arrays_by_name)."
        )
    return {names[0]: arrays}


def _random_feeds(engine: Engine, shapes: dict[str, tuple[int, ...]]) -> dict[str, Array]:
    import numpy as np

    from trtcompat.dtypes import is_floating

    names = [spec.name for spec in engine.inputs]
    for name in shapes.keys() - set(names):
        raise InputError(f"--shape names {name!r}, but the engine's inputs are {names}.")
    optimum = {
        name: best for profile in engine.profiles[:1] for name, (_, best, _) in profile.items()
    }
    random = np.random.default_rng(0)
    feeds = {}
    for name, dtype, shape in engine.inputs:
        sizes = shapes.get(name, optimum.get(name, shape))
        if name in shapes:
            _check_shape(engine, name, sizes, shape)
        if name in optimum and -1 not in shape:  # its values are a shape
            if len(sizes) != np.prod(shape):
                raise InputError(
                    f"Input {name!r} holds a shape of {np.prod(shape):.0f} values, but only "
                    f"{sizes} is known. Give them all with --shape."
                )
            values = np.reshape(sizes, shape)
        elif is_floating(dtype):
            values = random.standard_normal(sizes)
        else:  # 0 and 1 are valid as indices and as masks
            values = random.integers(0, 2, sizes)
        feeds[name] = np.asarray(values).astype(dtype)
    return feeds


def _check_shape(engine: Engine, name: str, sizes: tuple[int, ...], shape: tuple[int, ...]) -> None:
    """Before the array is made, which for a slip of the finger may not fit in memory."""
    from trtcompat.backends.protocol import within

    ranges = [profile[name] for profile in engine.profiles if name in profile] or [(shape,) * 3]
    holds_shape = -1 not in shape and any(name in profile for profile in engine.profiles)
    if not any(
        within(sizes, span) and (holds_shape or len(sizes) == len(shape)) for span in ranges
    ):
        spans = " or ".join(f"{low} to {high}" for low, _, high in ranges)
        raise InputError(f"--shape gives {sizes} for {name!r}, but the engine takes {spans}.")


def _parse_shape(text: str) -> tuple[str, tuple[int, ...]]:
    match = re.fullmatch(r"(.+)=(\d+(?:x\d+)*)", text)
    if match is None:
        raise argparse.ArgumentTypeError(f"{text!r} is not like x=4x3")
    return match[1], tuple(map(int, match[2].split("x")))
