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
        "--oldest", metavar="VERSION", help="keep the code running on this release too, such as 8.6"
    )
    parser.add_argument(
        "--written-for",
        metavar="VERSION",
        help="the TensorRT that the code was written for (default: what the project shows)",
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
    from trtcompat.port.settings import release, rule_labels
    from trtcompat.written_for import Decision

    ignore = rule_labels(" ".join(args.ignore).replace(",", " ").split(), "--ignore")
    given = {key: getattr(args, key) for key in ("target", "memory") if getattr(args, key)}
    if args.oldest is not None:
        given["oldest"] = release(args.oldest, "--oldest")
    if args.written_for is not None:
        given["written_for"] = str(Decision.parse(args.written_for, "--written-for"))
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
