"""`trtcompat inspect`: a plan's inputs, outputs, profiles and metadata."""

from __future__ import annotations

import argparse
import json

from trtcompat.cli.options import add_plan_options, loaded_engine
from trtcompat.cli.tables import print_table

HELP = "show a plan's inputs, outputs, profiles and metadata"


def configure(parser: argparse.ArgumentParser) -> None:
    add_plan_options(parser)
    parser.add_argument("--format", choices=("text", "json"), default="text")


def main(args: argparse.Namespace) -> int:
    with loaded_engine(args) as engine:
        tensors = {
            role: [
                {"name": name, "dtype": dtype.name, "shape": shape} for name, dtype, shape in specs
            ]
            for role, specs in (("inputs", engine.inputs), ("outputs", engine.outputs))
        }
        profiles, metadata = engine.profiles, engine.metadata
    if args.format == "json":
        print(json.dumps({**tensors, "profiles": profiles, "metadata": metadata}, indent=2))
        return 0
    print_table(
        ("", "name", "dtype", "shape"),
        [(role[:-1], *tensor.values()) for role in tensors for tensor in tensors[role]],
    )
    if profiles:
        print()
        print_table(
            ("profile", "input", "min", "opt", "max"),
            [
                (i, name, *span)
                for i, ranges in enumerate(profiles)
                for name, span in ranges.items()
            ],
        )
    if metadata:
        print()
        print_table(("metadata", "value"), metadata.items())
    return 0
