"""pytest options that choose the TensorRT and the shim. Without them it does nothing."""

from __future__ import annotations

import contextlib
import functools
import os
from pathlib import Path
from typing import Any, Generator, Iterator
from unittest import mock

import pytest

from trtcompat import startup
from trtcompat.errors import InputError, SetupError, TrtCompatError
from trtcompat.testing import plans, surfaces
from trtcompat.testing.hardware import why_no_gpu
from trtcompat.testing.matrix import PROVIDERS
from trtcompat.testing.pytest_skips import Skips
from trtcompat.testing.simulation import simulate, simulate_process
from trtcompat.testing.unsimulated import Children, relay_to

REAL, BUILDER = "real", "builder"
MARKERS = (
    "needs_gpu: with --trtcompat, skip the test where there is no real GPU",
    "needs_tensorrt(*capabilities): with --trtcompat, skip the test where TensorRT lacks one",
)


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("trtcompat", "TensorRT versions")
    group.addoption(
        "--trtcompat",
        choices=(REAL, BUILDER, *surfaces.VERSIONS),
        help="test on the installed TensorRT and a GPU, on the builder of TensorRT-RTX with no "
        "GPU, or on a simulated version",
    )
    group.addoption(
        "--trtcompat-provider",
        choices=tuple(PROVIDERS),
        help="the only memory library of the simulated machine (default: pycuda and cuda12)",
    )
    group.addoption(
        "--trtcompat-plan",
        action="append",
        default=[],
        metavar="PLAN=MODEL",
        help="the ONNX model that stands in for a real plan in the simulator; may be repeated",
    )
    group.addoption(
        "--trtcompat-shim",
        metavar="N",
        help="give the project's code the API of the TensorRT that it was written for, such as 8; "
        "auto decides as `trtcompat run` does",
    )
    group.addoption(
        "--trtcompat-package",
        action="append",
        default=[],
        metavar="NAME",
        help="an installed package that the shim covers too; may be repeated",
    )
    group.addoption(
        "--trtcompat-binding-order",
        action="append",
        default=[],
        metavar="NAMES",
        help="for the shim, a plan's tensor names as the project binds them, or its ONNX model",
    )
    group.addoption(
        "--trtcompat-record", metavar="FOLDER", type=Path, help="save each test's engine calls"
    )
    group.addoption(
        "--trtcompat-compare",
        metavar="FOLDER",
        type=Path,
        help="fail each test whose engine calls differ from those saved",
    )
    group.addoption("--trtcompat-tolerance", type=float, help="for comparing (default 0.01)")
    group.addoption(
        "--trtcompat-allow",
        action="append",
        default=[],
        choices=("order", "types", "inputs"),
        help="accept outputs in another order or type, or skip calls with other inputs",
    )


@pytest.hookimpl(hookwrapper=True, trylast=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> Generator[None, Any, None]:
    """This early, because a conftest.py may import TensorRT."""
    exits = contextlib.ExitStack()
    early_config.add_cleanup(exits.close)
    try:
        for_children = [*_choose_tensorrt(early_config, exits), *_watch_calls(early_config, exits)]
        for_children += _install_shim(early_config, exits)
    except TrtCompatError as error:
        raise pytest.UsageError(str(error)) from None
    skips = None
    if early_config.known_args_namespace.trtcompat not in (None, REAL):
        children = exits.enter_context(contextlib.closing(Children()))
        for_children.append(startup.Step.of(relay_to, children.journal.address, os.getpid()))
        early_config.pluginmanager.register(skips := Skips(children))
    if for_children:
        exits.enter_context(mock.patch.dict(os.environ, startup.environment(for_children)))
    if skips:
        yield from skips.around_conftests()
    else:
        yield


def _choose_tensorrt(config: pytest.Config, exits: contextlib.ExitStack) -> Iterator[startup.Step]:
    options = config.known_args_namespace
    provider = PROVIDERS.get(options.trtcompat_provider)
    machine = provider.alone if provider else {}
    if options.trtcompat in surfaces.VERSIONS:
        settings = {**machine, "plans": plans.from_options(options.trtcompat_plan)}
        exits.enter_context(simulate(options.trtcompat, **settings))
        yield startup.Step.of(simulate_process, options.trtcompat, settings)
    elif options.trtcompat_plan:
        raise InputError("--trtcompat-plan needs a simulated version, such as --trtcompat=8.6.")
    elif options.trtcompat == BUILDER:
        from trtcompat.testing.real_builder import real_builder, real_builder_process

        exits.enter_context(real_builder(**machine))
        yield startup.Step.of(real_builder_process, machine)
    elif options.trtcompat_provider:
        raise InputError("--trtcompat-provider needs a simulated version, such as --trtcompat=8.6.")
    elif options.trtcompat == REAL:
        reason = why_no_gpu()
        if reason:
            raise SetupError(f"--trtcompat=real found {reason}. Try --trtcompat=11.4.")
        _library()


def _watch_calls(config: pytest.Config, exits: contextlib.ExitStack) -> Iterator[startup.Step]:
    options = config.known_args_namespace
    record, compare = options.trtcompat_record, options.trtcompat_compare
    if record and compare:
        raise InputError("Give --trtcompat-record or --trtcompat-compare, not both.")
    if record or compare:
        from trtcompat.recording.per_test import PerTest
        from trtcompat.recording.tap import tap_process

        tolerance, allowed = options.trtcompat_tolerance, options.trtcompat_allow
        plugin = PerTest(record or compare, bool(compare), tolerance, allowed)
        config.pluginmanager.register(exits.enter_context(contextlib.closing(plugin)))
        yield startup.Step.of(tap_process)


def _install_shim(config: pytest.Config, exits: contextlib.ExitStack) -> Iterator[startup.Step]:
    options = config.known_args_namespace
    if options.trtcompat_shim is None:
        for name in ("package", "binding-order"):
            if getattr(options, f"trtcompat_{name.replace('-', '_')}"):
                raise InputError(f"--trtcompat-{name} needs --trtcompat-shim, such as 8.")
        return
    from trtcompat import written_for
    from trtcompat.shim import installation, messages, scope
    from trtcompat.shim.launch.covering import step_for

    version = options.trtcompat_shim
    if version == "auto":
        version = written_for.decide(config.rootpath)
        messages.say(f"taking the project as written for TensorRT {version}, {version.reason}.")
    project = scope.Code("conftest", str(config.rootpath / "conftest.py"))
    orders = [
        Path(text) if text.lower().endswith(".onnx") else text.split(",")
        for text in options.trtcompat_binding_order
    ]
    request = installation.Request.parse(project, version, options.trtcompat_package, orders)
    installation.install(request)
    exits.callback(installation.uninstall)
    yield step_for(request)


def pytest_configure(config: pytest.Config) -> None:
    for marker in MARKERS:
        config.addinivalue_line("markers", marker)


def pytest_runtest_setup(item: pytest.Item) -> None:
    choice = item.config.getoption("trtcompat")
    if choice is None:
        return
    if choice != REAL and item.get_closest_marker("needs_gpu"):
        pytest.skip(f"needs a GPU, and this is {_where(choice)}")
    for marker in item.iter_markers("needs_tensorrt"):
        for capability in marker.args:
            if not _has(capability):
                pytest.skip(f"{_library()} lacks {capability}")


def pytest_terminal_summary(terminalreporter: Any, config: pytest.Config) -> None:
    """At the end, since -q leaves out the header and a simulated pass must not look real."""
    choice, shim = config.getoption("trtcompat"), config.getoption("trtcompat_shim")
    if choice:
        suffix = f", under the shim for {shim}" if shim else ""
        terminalreporter.write_line(f"trtcompat: ran on {_where(choice)}{suffix}")


def _where(choice: str) -> str:
    if choice == BUILDER:
        return f"the builder of real {_library()}, with no GPU"
    return f"real {_library()} on a GPU" if choice == REAL else f"simulated TensorRT {choice}"


def _has(capability: str) -> bool:
    library = _library()
    if capability in library.can._fields:
        return bool(getattr(library.can, capability))
    try:
        functools.reduce(getattr, capability.split("."), library.module)
    except AttributeError:
        if not any(surfaces.load(version).has(capability) for version in surfaces.VERSIONS):
            raise InputError(
                f"No TensorRT has {capability!r}, so the test would never run. Give a name such "
                f"as 'BuilderFlag.FP16', or one of {', '.join(library.can._fields)}."
            ) from None
        return False
    return True


def _library() -> Any:
    from trtcompat.backends.library import find_tensorrt

    return find_tensorrt()
