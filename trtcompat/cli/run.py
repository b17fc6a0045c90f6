"""`trtcompat run`: run a script as Python would, on the TensorRT that it was written for."""

from __future__ import annotations

import argparse
from typing import TYPE_CHECKING

from trtcompat.cli.options import add_simulate_option
from trtcompat.errors import InputError
from trtcompat.shim.launch import covering, hints

if TYPE_CHECKING:
    from trtcompat.shim.installation import Request
    from trtcompat.shim.launch.program import Program

HELP = "run a script written for another TensorRT, unchanged"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [OPTIONS] (SCRIPT | -m MODULE) [ARGS...]"
    parser.add_argument(
        "--written-for",
        metavar="N",
        help="the TensorRT that the script believes in, such as 8 or 8.2 (default: inferred)",
    )
    parser.add_argument(
        "--package",
        action="append",
        default=[],
        metavar="NAME",
        help="an installed package that was written for it too; may be repeated",
    )
    parser.add_argument(
        "--binding-order",
        action="append",
        default=[],
        metavar="NAMES",
        help="tensor names, with commas, in the order the script binds them; one for each engine",
    )
    add_simulate_option(parser)
    parser.add_argument("--no-shim", action="store_true", help="leave TensorRT as it is")
    parser.add_argument(
        "--report", action="store_true", help="list the old calls that were hit, by file and line"
    )
    parser.add_argument("-m", dest="module", nargs=argparse.REMAINDER, help="run a module")
    parser.add_argument("script", nargs=argparse.REMAINDER, help=argparse.SUPPRESS)


def main(args: argparse.Namespace) -> int:
    program = _program(args)
    program.prepare()
    setup = covering.Setup(
        args.simulate, _request(args, program), covering.start_report() if args.report else None
    )
    covering.apply(*setup)
    status = program.run()
    if setup.request is not None:
        if isinstance(program.error, ModuleNotFoundError):
            hints.suggest_install(program.error.name)
        elif isinstance(program.error, AttributeError):
            hints.suggest_era(program.error, setup.request.written_for)
    return status


def _program(args: argparse.Namespace) -> Program:
    from trtcompat.shim.launch.program import Module, Script

    # argparse cuts a remainder at "--", and gives the rest to the positional argument.
    words = (args.module or []) + args.script
    if words[:1] == ["--"]:
        del words[0]
    if not words:
        raise InputError("Name a script to run, or a module with -m.")
    return (Script if args.module is None else Module)(words[0], words[1:])


def _request(args: argparse.Namespace, program: Program) -> Request | None:
    if args.no_shim:
        if args.written_for or args.package or args.binding_order or args.report:
            raise InputError(
                "--no-shim leaves TensorRT as it is, so it cannot go with --written-for, "
                "--package, --binding-order or --report."
            )
        return None
    from trtcompat.shim import installation

    orders = [names.split(",") for names in args.binding_order]
    request = installation.Request.parse(program.code, args.written_for, args.package, orders)
    packages = [covering.find_package(name) for name in request.packages]
    if args.written_for is None:
        request = request._replace(written_for=covering.infer(program, request, packages))
    return request
