"""Putting a program under the shim, with its children, or a process that has the variable."""

from __future__ import annotations

import os
import sys
from pathlib import Path
from typing import Any, Sequence

from trtcompat import startup, written_for
from trtcompat.catalog.releases import FIRST_WITHOUT_BINDINGS
from trtcompat.shim import installation, messages, scope
from trtcompat.shim.installation import Request
from trtcompat.shim.launch.program import Program
from trtcompat.written_for import Decision


def request_for(
    program: Program, given: str | None, packages: Sequence[str], orders: Sequence[object]
) -> Request:
    """From the options of `trtcompat run`. Without a version, it decides on one and says so."""
    everywhere = given is None and bool(os.environ.get(startup.WRITTEN_FOR_VARIABLE))
    version = _from_variable(os.environ[startup.WRITTEN_FOR_VARIABLE]) if everywhere else given
    request = Request.parse(program.code, version, packages, orders)
    sources = list(filter(None, map(_find_package, request.packages)))
    if version is not None:
        return request._replace(everywhere=everywhere)
    script = program.code.file
    if script is not None and scope.is_installed(Path(script)):
        sources.append(scope.package_folder(scope.Code(program.module, script)))
        script = None
    found = written_for.decide(script or os.curdir, also=sources)
    if orders and found.predates(FIRST_WITHOUT_BINDINGS) is None:
        found = found._replace(major=min(found.major, written_for.DEFAULT))
    request = Request.parse(program.code, found, packages, request.binding_orders)
    messages.say(
        f"taking {program.name} as written for TensorRT {found}, {found.reason} "
        "(--written-for changes it)."
    )
    return request


def _find_package(name: str) -> Path | None:
    source = written_for.find_source(name)
    if source is None:
        messages.say(
            f"--package {name} is not on sys.path yet. Unless the script puts it there, check that "
            "this is the name that follows `import`."
        )
    return source.parent if source is not None and source.stem == "__init__" else source


def step_for(request: Request, *, was_given: bool = True) -> startup.Step:
    """What covers a child process as this one is covered, and the child's own script too.

    Unless the user gave the version, a child that runs another script decides for that one.
    """
    return startup.Step.of(cover_child, was_given, *request)


def cover_child(was_given: bool, *request: Any) -> None:
    parent = _received(*request)
    main = _main()
    is_a_script = main.file is not None and not scope.is_installed(Path(main.file))
    if is_a_script and not (was_given or parent.binding_orders or main.file == parent.code.file):
        parent = parent._replace(written_for=written_for.decide(str(main.file)))
    installation.install(parent)
    if is_a_script or main.file is None:
        installation.install(parent._replace(code=main, binding_orders=()))


def install_here_and_in_children(request: Request) -> None:
    """For `trtcompat.install`, which speaks for its caller's code and not for a child's script."""
    installation.install(request)
    code = request.code._replace(file=request.code.file and os.path.abspath(request.code.file))
    step = startup.Step.of(install_again, *request._replace(code=code))
    installation.on_uninstall(startup.hand_down(step))


def install_again(*request: Any) -> None:
    installation.install(_received(*request))


def _received(
    code: Sequence[Any], version: Sequence[Any], packages: Any, orders: Any, everywhere: bool
) -> Request:
    """A request that came through JSON."""
    request = Request.parse(scope.Code(*code), Decision(*version), packages, orders)
    return request._replace(everywhere=everywhere)


def cover_process(version: str) -> None:
    """Servers such as Triton and ROS load a user's code from anywhere, so all of it is covered."""
    request = Request.parse(scope.Code("__main__", None), _from_variable(version), (), ())
    installation.install(request._replace(everywhere=True))


def _from_variable(version: str) -> Decision:
    return Decision.parse(version, f"by {startup.WRITTEN_FOR_VARIABLE}")


def _main() -> scope.Code:
    file = getattr(sys.modules.get("__main__"), "__file__", None)
    return scope.Code("__main__", file and os.path.abspath(file))
