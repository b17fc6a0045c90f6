"""The command-line options that `check` and `port` share."""

from __future__ import annotations

import argparse
import dataclasses
import sys
from typing import TYPE_CHECKING, Any

from trtcompat.catalog.releases import NEWEST, TARGETS

if TYPE_CHECKING:
    from trtcompat.port.discovery import Job

CLEAN, FINDINGS, COULD_NOT_WORK = 0, 1, 2


def add_shared_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("paths", nargs="+", metavar="PATH", help="a script, a notebook or a folder")
    parser.add_argument(
        "--target", type=int, choices=TARGETS, help=f"the TensorRT to move to (default {NEWEST})"
    )
    parser.add_argument(
        "--memory",
        choices=("keep", "cuda-python"),
        help="also move pycuda's calls to cuda-python (default keep)",
    )
    parser.add_argument(
        "--ignore",
        action="append",
        default=[],
        metavar="RULES",
        help="codes or names of rules to turn off, with commas; may be repeated",
    )


def jobs_from(args: argparse.Namespace, **fixed: Any) -> list[Job]:
    """The files to work on, each with its project's settings under those given here."""
    from trtcompat.port.discovery import find_jobs
    from trtcompat.port.settings import rule_labels

    ignore = rule_labels(" ".join(args.ignore).replace(",", " ").split(), "--ignore")
    given = {key: getattr(args, key) for key in ("target", "memory") if getattr(args, key)}
    jobs = find_jobs(args.paths)
    if not jobs:
        print("warning: there are no Python files or notebooks to read", file=sys.stderr)
    return [
        job._replace(
            settings=dataclasses.replace(
                job.settings, ignore=job.settings.ignore | ignore, **given, **fixed
            )
        )
        for job in jobs
    ]
