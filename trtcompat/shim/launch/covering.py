"""Putting a program under the shim, with its children."""

from __future__ import annotations

import importlib
import multiprocessing
import multiprocessing.spawn
import multiprocessing.util
import os
import tempfile
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from trtcompat.shim.eras import WrittenFor
    from trtcompat.shim.installation import Request
    from trtcompat.shim.launch.program import Program
    from trtcompat.shim.scope import Code


def find_package(name: str) -> Code:
    from trtcompat.shim import messages, scope
    from trtcompat.shim.launch import sources

    source = sources.find_source(name)
    if source is None:
        messages.say(
            f"--package {name} is not on sys.path yet. Unless the script puts it there, check that "
            "this is the name that follows `import`."
        )
    return scope.Code(name, None if source is None else str(source))


def infer(program: Program, request: Request, packages: list[Code]) -> WrittenFor:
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


def start_report() -> str:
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


class Setup(NamedTuple):
    """What a process needs before it runs the script. Unpickling it in a child applies it."""

    simulate: str | None
    request: Request | None
    journal: str | None

    def __reduce__(self) -> tuple[Any, ...]:
        return apply, tuple(self)


def apply(simulate: str | None, request: Request | None, journal: str | None) -> None:
    # Never left: the script's threads and exit handlers outlive `main`.
    if simulate is not None:
        simulation = importlib.import_module("trtcompat.testing.simulation")
        simulation.simulate_process(simulate, {})
    if request is not None:
        from trtcompat.shim import installation, report

        if journal is not None:
            report.start(journal)
        installation.install(request)
    _pass_on_to_children(Setup(simulate, request, journal))


def _pass_on_to_children(setup: Setup) -> None:
    """A forked child inherits everything. A spawned one unpickles this data before all else."""
    get_data = multiprocessing.spawn.get_preparation_data

    def get_preparation_data(name: str) -> dict[str, Any]:
        return {**get_data(name), "trtcompat": setup}

    multiprocessing.spawn.get_preparation_data = get_preparation_data
    if "forkserver" in multiprocessing.get_all_start_methods():
        # The server gets no such data, so it must leave importing the script to its children.
        multiprocessing.set_forkserver_preload([])
