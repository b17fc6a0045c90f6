"""`trtcompat run`: run a script as Python would, on the TensorRT that it was written for."""

from __future__ import annotations

import argparse
import multiprocessing
import multiprocessing.spawn
import multiprocessing.util
import os
import re
import tempfile
from typing import TYPE_CHECKING, Any, NamedTuple

from trtcompat.cli.options import add_simulate_option, simulation
from trtcompat.errors import InputError
from trtcompat.extras import install_command

if TYPE_CHECKING:
    from trtcompat.shim.eras import WrittenFor
    from trtcompat.shim.installation import Request
    from trtcompat.shim.launch.program import Program
    from trtcompat.shim.scope import Code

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
    setup = _Setup(args.simulate, _request(args, program), _start_report() if args.report else None)
    _apply(*setup)
    status = program.run()
    if setup.request is not None:
        if isinstance(program.error, ModuleNotFoundError):
            _suggest_install(program.error.name)
        elif isinstance(program.error, AttributeError):
            _suggest_era(program.error, setup.request.written_for)
    return status


def _suggest_era(error: AttributeError, written_for: WrittenFor) -> None:
    """Only the names of the script's era come back, and the source may not have shown it."""
    from trtcompat import catalog
    from trtcompat.shim import messages

    missing = re.search(r"(\w+)'(?: object)? has no attribute '(\w+)'", str(error))
    if missing is None:
        return
    owner, name = missing.groups()
    for change in catalog.named(name):
        # Python cuts a long class name short.
        is_meant = change.owner.startswith(owner) if change.owner else owner.startswith("tensorrt")
        if is_meant and change.gone_in <= written_for.era:
            messages.say(
                f"{change.summary}, and the script was taken as written for {written_for}. Try "
                f"--written-for {change.gone_in - 1}."
            )
            return


def _suggest_install(module: str | None) -> None:
    from trtcompat.shim import messages

    extra = {"tensorrt": "tensorrt", "pycuda": "cuda12", "cuda": "cuda12"}.get(module or "")
    if extra is not None:
        messages.say(
            f"{module} is missing, and so is all that could stand in for it. Try "
            f"{install_command(extra)}, or without a GPU, --simulate 11.4."
        )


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
    packages = [_find_package(name) for name in request.packages]
    if args.written_for is None:
        request = request._replace(written_for=_infer(program, request, packages))
    return request


def _find_package(name: str) -> Code:
    from trtcompat.shim import messages, scope
    from trtcompat.shim.launch import sources

    source = sources.find_source(name)
    if source is None:
        messages.say(
            f"--package {name} is not on sys.path yet. Unless the script puts it there, check that "
            "this is the name that follows `import`."
        )
    return scope.Code(name, None if source is None else str(source))


def _infer(program: Program, request: Request, packages: list[Code]) -> WrittenFor:
    from pathlib import Path

    from trtcompat import written_for
    from trtcompat.shim import eras, messages

    also = [Path(code.file) for code in packages if code.file]
    found = written_for.decide(program.code.file or os.curdir, also=also)
    messages.say(
        f"taking {program.name} as written for TensorRT {found}, {found.reason} "
        "(--written-for changes it)."
    )
    return eras.WrittenFor(found.major, found.release)


def _start_report() -> str:
    """Return the file that this process and its children record their hits in."""
    from trtcompat.shim import messages, report

    descriptor, journal = tempfile.mkstemp(prefix="trtcompat-report-")
    os.close(descriptor)

    def finish() -> None:
        messages.say(report.summarize(journal))
        os.remove(journal)

    # Unlike `atexit`, this runs in no forked child, and after the children have been waited for.
    multiprocessing.util.Finalize(None, finish, exitpriority=-1)
    return journal


class _Setup(NamedTuple):
    """What a process needs before it runs the script. Unpickling it in a child applies it."""

    simulate: str | None
    request: Request | None
    journal: str | None

    def __reduce__(self) -> tuple[Any, ...]:
        return _apply, tuple(self)


_simulations: list[object] = []


def _apply(simulate: str | None, request: Request | None, journal: str | None) -> None:
    # Never left: the script's threads and exit handlers outlive `main`.
    simulator = simulation(argparse.Namespace(simulate=simulate))
    simulator.__enter__()
    _simulations.append(simulator)
    if request is not None:
        from trtcompat.shim import installation, report

        if journal is not None:
            report.start(journal)
        installation.install(request)
    _pass_on_to_children(_Setup(simulate, request, journal))


def _pass_on_to_children(setup: _Setup) -> None:
    """A forked child inherits everything. A spawned one unpickles this data before all else."""
    get_data = multiprocessing.spawn.get_preparation_data

    def get_preparation_data(name: str) -> dict[str, Any]:
        return {**get_data(name), "trtcompat": setup}

    multiprocessing.spawn.get_preparation_data = get_preparation_data
    if "forkserver" in multiprocessing.get_all_start_methods():
        # The server gets no such data, so it must leave importing the script to its children.
        multiprocessing.set_forkserver_preload([])
