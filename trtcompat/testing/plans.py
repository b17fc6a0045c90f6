"""Real plans that a project has checked in, and the ONNX models that stand in for them."""

from __future__ import annotations

import os
import re
from pathlib import Path
from typing import Iterable, Mapping, NamedTuple, Sequence, Union

from trtcompat.errors import InputError
from trtcompat.files import kind_of

PathLike = Union[str, "os.PathLike[str]"]
Plans = Mapping[PathLike, PathLike]

_SHAPE = r"\d+(?:x\d+)*"
_RANGE = re.compile(rf" +([^ =]+)=({_SHAPE}(?::{_SHAPE}:{_SHAPE})?)$")


class StandIn(NamedTuple):
    plan: Path
    model: Path
    shapes: Mapping[str, Sequence[tuple[int, ...]]]  # min, opt and max of each dynamic input


def from_options(options: Iterable[str]) -> dict[str, str]:
    """From PLAN=MODEL, with paths that stay right in a process that changes its folder."""
    plans = {}
    for option in options:
        plan, _, model = option.partition("=")
        if not (plan and model):
            raise InputError(
                f"Name a plan and its model, as model.engine=model.onnx, not {option!r}."
            )
        plans[os.path.abspath(plan)] = os.path.join(os.getcwd(), model)
    return plans


def read_stand_ins(plans: Plans) -> dict[bytes, StandIn]:
    """By the bytes that TensorRT is given, since it never learns where they were read."""
    from trtcompat.plan import read_plan

    found: dict[bytes, StandIn] = {}
    for plan, description in plans.items():
        stand_in = _parse(Path(plan), os.fspath(description))
        for path in (stand_in.plan, stand_in.model):
            if not path.is_file():
                raise InputError(
                    f"{str(path)!r} is named in the plans to stand in for, and is no file."
                )
        with stand_in.model.open("rb") as model:
            if kind_of(model.read(256)) in ("plan", "Ultralytics plan"):
                raise InputError(
                    f"{str(stand_in.model)!r} is a plan, and cannot stand in for one. Name the "
                    "plan first and its ONNX model second, as model.engine=model.onnx."
                )
        other = found.setdefault(bytes(read_plan(plan).plan), stand_in)
        if other[1:] != stand_in[1:]:
            raise InputError(
                f"The plans {str(other.plan)!r} and {str(plan)!r} hold the same bytes, so they "
                "cannot have different models."
            )
    return found


def _parse(plan: Path, description: str) -> StandIn:
    shapes = {}
    while match := _RANGE.search(description):
        bounds = [tuple(map(int, shape.split("x"))) for shape in match[2].split(":")]
        shapes[match[1]] = bounds if len(bounds) == 3 else bounds * 3
        description = description[: match.start()]
    return StandIn(plan.absolute(), Path(description).absolute(), shapes)
