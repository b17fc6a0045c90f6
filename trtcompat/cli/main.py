"""Parsing the command line and turning errors into messages."""

from __future__ import annotations

import argparse
import importlib
import os
import sys
from typing import Sequence

import trtcompat
from trtcompat.errors import TrtCompatError

COMMANDS = ("run", "check", "port", "build", "infer", "inspect", "verify", "bench", "doctor")
COULD_NOT_WORK = 2


def make_parser(commands: Sequence[str] = COMMANDS) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="trtcompat", description=trtcompat.__doc__)
    parser.add_argument("--version", action="version", version=f"%(prog)s {trtcompat.__version__}")
    subparsers = parser.add_subparsers(metavar="COMMAND", required=True)
    for name in commands:
        command = importlib.import_module(f"trtcompat.cli.{name}")
        # An abbreviation that works today would break when a flag is added.
        subparser = subparsers.add_parser(
            name, help=command.HELP, description=command.HELP, allow_abbrev=False
        )
        command.configure(subparser)
        subparser.set_defaults(main=command.main)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    argv = sys.argv[1:] if argv is None else argv
    named = [name for name in COMMANDS if name in argv[:1]]
    args = make_parser(named or COMMANDS).parse_args(argv)
    try:
        status: int = args.main(args)
        if named != ["run"]:  # If the reader has left, fail here and not as Python exits.
            print(end="", flush=True)
    except TrtCompatError as error:
        print(f"trtcompat: error: {error}", file=sys.stderr)
        return COULD_NOT_WORK
    except BrokenPipeError:
        if named == ["run"]:  # the script's own error
            raise
        # The reader left, as `head` does. Keep Python's last flush from failing too.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return COULD_NOT_WORK
    return status
