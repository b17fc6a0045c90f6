"""`trtcompat infer`: run a plan on the arrays in a file."""

from __future__ import annotations

import argparse
import io
import zipfile
from pathlib import Path
from typing import TYPE_CHECKING

from trtcompat.cli.feeds import read_feeds
from trtcompat.cli.options import add_plan_options, loaded_engine
from trtcompat.cli.outputs import check_output
from trtcompat.cli.tables import print_table
from trtcompat.errors import InputError
from trtcompat.files import write_atomically

if TYPE_CHECKING:
    from trtcompat.dtypes import Array

HELP = "run a plan on a .npy or .npz file"


def configure(parser: argparse.ArgumentParser) -> None:
    add_plan_options(parser)
    parser.add_argument("input", type=Path, help=".npy, or .npz with an array for each input")
    parser.add_argument(
        "-o",
        "--output",
        type=Path,
        metavar="FILE",
        help=".npz for the outputs by name, or .npy for an only one; default: just summarise them",
    )


def main(args: argparse.Namespace) -> int:
    with loaded_engine(args) as engine:
        if args.output is not None:
            read = {"input": [args.input], "plan": [args.plan], "plugin library": args.plugins}
            check_output(args.output, "outputs", read)
            _check_suffix(args.output, len(engine.outputs))
        outputs = engine.run(read_feeds(engine, args.input))
    print_table(
        ("output", "dtype", "shape", "min", "max"),
        [(name, a.dtype.name, a.shape, *_extremes(a)) for name, a in outputs.items()],
    )
    if args.output is not None:
        _write(args.output, {name: _storable(name, array) for name, array in outputs.items()})
        print(f"Wrote {args.output}")
    return 0


def _check_suffix(output: Path, count: int) -> None:
    if output.suffix.lower() not in ((".npy", ".npz") if count == 1 else (".npz",)):
        raise InputError(
            f"Cannot write {count} output(s) to {str(output)!r}. Name a .npz file, or a .npy "
            "file if there is only one output."
        )


def _extremes(array: Array) -> tuple[str, str]:
    return (f"{float(array.min()):.6g}", f"{float(array.max()):.6g}") if array.size else ("", "")


def _storable(name: str, array: Array) -> Array:
    """NumPy's files would keep bfloat16 and float8 only as untyped bytes."""
    if array.dtype.type.__module__ == "numpy":
        return array
    print(f"Storing {name!r} as float32, which holds every {array.dtype.name} value")
    return array.astype("float32")


def _write(path: Path, outputs: dict[str, Array]) -> None:
    import numpy as np

    data = io.BytesIO()
    if path.suffix.lower() == ".npy":
        np.save(data, next(iter(outputs.values())))
    else:
        # numpy.savez would take an output named "file" or "allow_pickle" for its own argument.
        with zipfile.ZipFile(data, "w") as archive:
            for name, array in outputs.items():
                with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                    np.save(member, array)
    try:
        write_atomically(path, data.getbuffer())
    except OSError as error:
        raise InputError(
            f"Cannot write {str(path)!r}: {error.strerror}. Name a file in a writable folder."
        ) from error
