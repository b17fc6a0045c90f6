"""Checking where a command will write, before it does work that may take minutes."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Iterable, Mapping

from trtcompat.errors import InputError
from trtcompat.files import is_special


def check_output(
    output: Path, what: str, read: Mapping[str, Iterable[str | os.PathLike[str] | None]]
) -> None:
    """`read` lists the files that the command reads, by what they are."""
    for role, paths in read.items():
        for path in paths:
            if path is not None and _is_same_file(output, Path(path)):
                raise InputError(
                    f"The {what} would replace the {role} {os.fspath(path)!r}. Name another "
                    "file with -o."
                )
    place = output if is_special(output) else os.path.dirname(os.path.realpath(output))
    if output.is_dir() or not os.access(place, os.W_OK):
        raise InputError(
            f"Cannot write the {what} to {str(output)!r}. With -o, name a file in a folder that "
            "exists and is writable."
        )


def _is_same_file(first: Path, second: Path) -> bool:
    try:
        return first.samefile(second)  # also sees through a file system that ignores case
    except OSError:
        return os.path.realpath(first) == os.path.realpath(second)
