"""`trtcompat run`: run a program as Python would, on the TensorRT that it was written for."""

from __future__ import annotations

import argparse
import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from trtcompat import startup
from trtcompat.cli.options import add_simulate_option
from trtcompat.cli.recording import Session, add_recording_options
from trtcompat.errors import InputError

if TYPE_CHECKING:
    from trtcompat.shim.installation import Request
    from trtcompat.shim.launch.program import Program

HELP = "run a script written for another TensorRT, unchanged"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [OPTIONS] (SCRIPT | COMMAND | -m MODULE | -c CODE) [ARGS...]"
    parser.add_argument(
        "--written-for",
        metavar="N",
        help="the TensorRT that the script was written for, such as 8 or 8.2 (default: inferred)",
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
        help="tensor names, with commas, in the order the script binds them, or the plan's ONNX "
        "model; one for each engine",
    )
    add_simulate_option(parser)
    parser.add_argument(
        "--plan",
        action="append",
        default=[],
        metavar="PLAN=MODEL",
        help="with --simulate, the ONNX model that stands in for a real plan; may be repeated",
    )
    parser.add_argument("--no-shim", action="store_true", help="leave TensorRT as it is")
    parser.add_argument(
        "--report", action="store_true", help="list the old calls that were hit, by file and line"
    )
    add_recording_options(parser)
    parser.add_argument("-m", dest="module", nargs=argparse.REMAINDER, help="run a module")
    parser.add_argument("-c", dest="source", nargs=argparse.REMAINDER, help="run Python code")
    parser.add_argument("script", nargs=argparse.REMAINDER, help=argparse.SUPPRESS)


def main(args: argparse.Namespace) -> int:
    from trtcompat.backends.shadowing import explain_hiding_file
    from trtcompat.shim import installation, messages, report
    from trtcompat.shim.launch import covering, hints

    inherited = startup.take_over()
    program = _program(args)
    program.prepare()
    hidden = explain_hiding_file(sys.path)
    if hidden:
        messages.say(hidden)
    request = _request(args, program)
    steps = _simulation(args)
    session = Session.asked_for(args)
    steps += [session.step] if session else []
    steps += [startup.Step.of(report.start, report.open_journal())] if args.report else []
    # Started by another run or by the pytest plugin, it keeps their simulator but not their shim.
    replaced = {covering.__name__, *(step.module for step in steps)}
    steps = [step for step in inherited if step.module not in replaced] + steps
    for step in steps:
        step.take()
    if request is not None:
        installation.install(request)
        was_given = args.written_for is not None or request.everywhere
        steps.append(covering.step_for(request, was_given=was_given))
    os.environ.pop(startup.WRITTEN_FOR_VARIABLE, None)  # the steps hold it now
    os.environ.update(startup.environment(steps))

    status = session.run(program.run) if session else program.run()
    if request is not None:
        hints.suggest(program.error, request.written_for)
    return status


def _program(args: argparse.Namespace) -> Program:
    from trtcompat.shim.launch.program import Command, Module, find_program

    # argparse cuts a remainder at "--", and gives the rest to the positional argument.
    words = (args.module or args.source or []) + args.script
    if words[:1] == ["--"]:
        del words[0]
    if not words:
        raise InputError("Name a script or a command to run, a module with -m, or code with -c.")
    if args.module is not None:
        return Module(words[0], words[1:])
    return (find_program if args.source is None else Command)(words[0], words[1:])


def _request(args: argparse.Namespace, program: Program) -> Request | None:
    from trtcompat.shim.launch import covering

    if not args.no_shim:
        orders = [
            Path(text) if _is_a_file(text) else text.split(",") for text in args.binding_order
        ]
        return covering.request_for(program, args.written_for, args.package, orders)
    if args.written_for or args.package or args.binding_order or args.report:
        raise InputError(
            "--no-shim leaves TensorRT as it is, so it cannot go with --written-for, "
            "--package, --binding-order or --report."
        )
    return None


def _is_a_file(order: str) -> bool:
    return order.lower().endswith(".onnx") or os.path.isfile(order)


def _simulation(args: argparse.Namespace) -> list[startup.Step]:
    if args.simulate is None:
        if args.plan:
            raise InputError("--plan needs --simulate, such as --simulate 11.4.")
        return []
    from trtcompat.testing import plans, simulation

    options = {"plans": plans.from_options(args.plan)}
    return [startup.Step.of(simulation.simulate_process, args.simulate, options)]
