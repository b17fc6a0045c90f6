"""Running a program as `python` would: the same argv, `__main__` and tracebacks."""

from __future__ import annotations

import abc
import builtins
import importlib
import operator
import os
import pkgutil
import re
import runpy
import shutil
import sys
import sysconfig
from importlib.machinery import SourceFileLoader, SourcelessFileLoader
from types import ModuleType
from typing import Any, Sequence

from trtcompat.errors import InputError
from trtcompat.shim.scope import Code
from trtcompat.written_for import find_source

# What `python -m` itself calls. `runpy.run_module` would restore `__main__` while threads run.
_run_module_as_main = runpy._run_module_as_main  # type: ignore[attr-defined]


class Program(abc.ABC):
    def __init__(self, name: str, arguments: Sequence[str]) -> None:
        self.name = name
        self.arguments = arguments
        #: The import name of the module that holds the program, if it has one.
        self.module = ""
        #: The exception that ended the run, if one did.
        self.error: BaseException | None = None

    @abc.abstractmethod
    def prepare(self) -> None:
        """Set `sys.argv` and `sys.path`."""

    @property
    @abc.abstractmethod
    def code(self) -> Code:
        """The module that will run as `__main__`."""

    @abc.abstractmethod
    def _execute(self, main: ModuleType) -> None: ...

    def run(self) -> int:
        """Return the exit status. SystemExit and KeyboardInterrupt are left to Python."""
        # What a spawned child pickles from the script refers to the second name.
        main = sys.modules["__main__"] = sys.modules["__mp_main__"] = ModuleType("__main__")
        vars(main).update(__builtins__=builtins, __annotations__={})
        try:
            self._execute(main)
        except SystemExit:
            raise
        except BaseException as error:
            self.error = error
            _print_traceback(error)
            if isinstance(error, KeyboardInterrupt):
                # Python then dies of SIGINT, which is how a shell knows to stop its loop.
                sys.excepthook = lambda *already_printed: None
                raise
            return 1
        return 0


class Script(Program):
    """A file, or a folder or a zip file that holds `__main__.py`."""

    def prepare(self) -> None:
        sys.argv = [self.name, *self.arguments]
        self._path = os.path.abspath(self.name)
        self._is_folder = pkgutil.get_importer(self._path) is not None
        if self._is_folder:
            _start_path_with(self._path, always=True)
        else:
            _start_path_with(os.path.dirname(os.path.realpath(self._path)))

    @property
    def code(self) -> Code:
        file = os.path.join(self._path, "__main__.py") if self._is_folder else self._path
        return Code("__main__", file)

    def _execute(self, main: ModuleType) -> None:
        if self._is_folder:
            _run_module_as_main("__main__", alter_argv=False)
            return
        loader: Any
        if self._path.endswith(".pyc"):
            loader = SourcelessFileLoader("__main__", self._path)
            code = loader.get_code("__main__")
        else:
            loader = SourceFileLoader("__main__", self._path)
            code = compile(loader.get_data(self._path), self._path, "exec", dont_inherit=True)
        vars(main).update(__file__=self._path, __cached__=None, __loader__=loader)
        exec(code, vars(main))


class Module(Program):
    def prepare(self) -> None:
        self.module = self.name
        sys.argv = ["-m", *self.arguments]
        _start_path_with(os.getcwd())

    @property
    def code(self) -> Code:
        source = find_source(f"{self.name}.__main__") or find_source(self.name)
        return Code("__main__", None if source is None else str(source))

    def _execute(self, main: ModuleType) -> None:
        _run_module_as_main(self.name)


class Command(Program):
    """Source text, as `python -c` takes it."""

    def __init__(self, source: str, arguments: Sequence[str]) -> None:
        super().__init__("the command", arguments)
        self._source = source

    def prepare(self) -> None:
        sys.argv = ["-c", *self.arguments]
        _start_path_with("")

    @property
    def code(self) -> Code:
        return Code("__main__", None)

    def _execute(self, main: ModuleType) -> None:
        exec(compile(self._source, "<string>", "exec", dont_inherit=True), vars(main))


class ConsoleScript(Program):
    """A command that a package in this environment installed, such as `pytest`."""

    def __init__(self, name: str, arguments: Sequence[str], target: str) -> None:
        super().__init__(name, arguments)
        self.module, _, self._function = map(str.strip, target.partition("[")[0].partition(":"))

    def prepare(self) -> None:
        folder = sysconfig.get_path("scripts")
        sys.argv = [os.path.join(folder, self.name), *self.arguments]
        _start_path_with(folder)

    @property
    def code(self) -> Code:
        source = find_source(self.module)
        return Code("__main__", None if source is None else str(source))

    def _execute(self, main: ModuleType) -> None:
        sys.exit(operator.attrgetter(self._function)(importlib.import_module(self.module))())


def find_program(name: str, arguments: Sequence[str]) -> Program:
    """A file or a folder; or else a console script, or a Python script on the PATH."""
    if os.path.exists(name):
        return Script(name, arguments)
    from importlib import metadata

    for distribution in metadata.distributions():
        for entry in distribution.entry_points:
            if (entry.group, entry.name) == ("console_scripts", name):
                return ConsoleScript(name, arguments, entry.value)
    path = shutil.which(name)
    if path is None:
        raise InputError(f"Cannot run {name!r}: there is no such file, and no such command.")
    with open(path, "rb") as file:
        if re.match(rb"#!.*python", file.readline(256)):
            return Script(path, arguments)
    raise InputError(
        f"Cannot run {name!r}, which is not a Python script. Give the script itself, or set "
        "TRTCOMPAT_WRITTEN_FOR and start the command as usual."
    )


def _start_path_with(folder: str, *, always: bool = False) -> None:
    """Put the script's folder where Python put that of `trtcompat`, unless it was told not to."""
    if not (sys.flags.isolated or getattr(sys.flags, "safe_path", False)):
        sys.path[0] = folder
    elif always:
        sys.path.insert(0, folder)


def _print_traceback(error: BaseException) -> None:
    traceback = error.__traceback__
    while traceback is not None and traceback.tb_frame.f_globals is globals():
        traceback = traceback.tb_next
    sys.last_type, sys.last_value, sys.last_traceback = type(error), error, traceback
    sys.excepthook(type(error), error.with_traceback(traceback), traceback)
