"""pytest options that choose the TensorRT and the shim. Without them it does nothing."""

from __future__ import annotations

import contextlib
import functools
from typing import Any

import pytest

from trtcompat.errors import InputError, SetupError, TrtCompatError
from trtcompat.testing import simulate, surfaces
from trtcompat.testing.hardware import why_no_gpu
from trtcompat.testing.matrix import PROVIDERS

REAL = "real"
MARKERS = (
    "needs_gpu: with --trtcompat, skip the test where TensorRT is simulated",
    "needs_tensorrt(*capabilities): with --trtcompat, skip the test where TensorRT lacks one",
)


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("trtcompat", "TensorRT versions")
    group.addoption(
        "--trtcompat",
        choices=(REAL, *surfaces.VERSIONS),
        help="test on the installed TensorRT and a GPU, or on a simulated version",
    )
    group.addoption(
        "--trtcompat-provider",
        choices=tuple(PROVIDERS),
        help="the only memory library of the simulated machine (default: pycuda and cuda12)",
    )
    group.addoption(
        "--trtcompat-shim",
        metavar="N",
        help="give the project's code the API of the TensorRT that it was written for, such as 8",
    )
    group.addoption(
        "--trtcompat-package",
        action="append",
        default=[],
        metavar="NAME",
        help="an installed package that the shim covers too; may be repeated",
    )


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    """This early, because a conftest.py may import TensorRT."""
    exits = contextlib.ExitStack()
    early_config.add_cleanup(exits.close)
    try:
        _choose_tensorrt(early_config.known_args_namespace, exits)
        _install_shim(early_config, exits)
    except TrtCompatError as error:
        raise pytest.UsageError(str(error)) from None


def _choose_tensorrt(options: Any, exits: contextlib.ExitStack) -> None:
    if options.trtcompat in surfaces.VERSIONS:
        provider = PROVIDERS.get(options.trtcompat_provider)
        exits.enter_context(simulate(options.trtcompat, **(provider.alone if provider else {})))
    elif options.trtcompat_provider:
        raise InputError("--trtcompat-provider needs a simulated version, such as --trtcompat=8.6.")
    elif options.trtcompat == REAL:
        reason = why_no_gpu()
        if reason:
            raise SetupError(f"--trtcompat=real found {reason}. Try --trtcompat=11.4.")
        _library()


def _install_shim(config: pytest.Config, exits: contextlib.ExitStack) -> None:
    options = config.known_args_namespace
    if options.trtcompat_shim is None:
        if options.trtcompat_package:
            raise InputError("--trtcompat-package needs --trtcompat-shim, such as 8.")
        return
    from trtcompat.shim import installation, scope

    project = scope.Code("conftest", str(config.rootpath / "conftest.py"))
    installation.install(
        installation.Request.parse(project, options.trtcompat_shim, options.trtcompat_package, ())
    )
    exits.callback(installation.uninstall)


def pytest_configure(config: pytest.Config) -> None:
    for marker in MARKERS:
        config.addinivalue_line("markers", marker)


def pytest_runtest_setup(item: pytest.Item) -> None:
    choice = item.config.getoption("trtcompat")
    if choice is None:
        return
    if choice != REAL and item.get_closest_marker("needs_gpu"):
        pytest.skip(f"needs a GPU, and TensorRT {choice} is simulated")
    for marker in item.iter_markers("needs_tensorrt"):
        for capability in marker.args:
            if not _has(capability):
                pytest.skip(f"{_library()} lacks {capability}")


def pytest_terminal_summary(terminalreporter: Any, config: pytest.Config) -> None:
    """At the end, since -q leaves out the header and a simulated pass must not look real."""
    choice, shim = config.getoption("trtcompat"), config.getoption("trtcompat_shim")
    if choice:
        where = f"real {_library()} on a GPU" if choice == REAL else f"simulated TensorRT {choice}"
        suffix = f", under the shim for {shim}" if shim else ""
        terminalreporter.write_line(f"trtcompat: ran on {where}{suffix}")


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
