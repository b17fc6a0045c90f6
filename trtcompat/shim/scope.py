"""Which code is covered, and by which era."""

from __future__ import annotations

import functools
import os
import sys
import sysconfig
from pathlib import Path
from types import FrameType
from typing import Iterable, NamedTuple

from trtcompat.shim.eras import WrittenFor

_SHIM = __name__.rpartition(".")[0]
_PROJECT_MARKS = ("pyproject.toml", "setup.py", "setup.cfg", ".git")
_INSTALL_FOLDERS = {"site-packages", "dist-packages"}
_STANDARD_LIBRARY = Path(sysconfig.get_path("stdlib")).resolve()


class Code(NamedTuple):
    """A module. A notebook, or `python -c`, has a name and no file."""

    name: str
    file: str | None

    @classmethod
    def of(cls, frame: FrameType) -> Code:
        return cls(frame.f_globals.get("__name__") or "", frame.f_globals.get("__file__"))


class Scope:
    def __init__(self) -> None:
        # In each table a later entry replaces an earlier one. A narrower table wins over a wider.
        self._modules: dict[Path | str, WrittenFor] = {}
        self._packages: dict[str, WrittenFor] = {}
        self._projects: dict[Path, WrittenFor] = {}
        # Python 3.8 leaves `__file__` relative, and the script may change folder later.
        self._folders_at_install: list[str] = []
        self.written_for_of = functools.lru_cache(maxsize=None)(self._look_up)

    def cover(self, code: Code, packages: Iterable[str], written_for: WrittenFor) -> None:
        """Cover a module, the project or installed package around it, and further packages."""
        self._folders_at_install.append(os.getcwd())
        path = self._path_of(code)
        self._modules[path or code.name] = written_for
        if path is not None and not _is_installed(path):
            self._projects[project_around(path.parent)] = written_for
        elif path is None or code.name == "__main__":  # a notebook, or a tool such as `-m pytest`
            self._projects[project_around(Path.cwd().resolve())] = written_for
        if path is not None and _is_installed(path):
            self._packages[_installed_package_of(path)] = written_for
        self._packages.update(dict.fromkeys(packages, written_for))
        self.written_for_of.cache_clear()

    def caller_written_for(self) -> WrittenFor | None:
        return self.written_for_of(Code.of(calling_frame()))

    def caller_era(self) -> int | None:
        """The era of the code that called into the shim, or None if it is not covered."""
        written_for = self.caller_written_for()
        return None if written_for is None else written_for.era

    def _look_up(self, code: Code) -> WrittenFor | None:
        if _is_within(code.name, "trtcompat"):
            return None
        path = self._path_of(code)
        if (path or code.name) in self._modules:
            return self._modules[path or code.name]
        packages = [package for package in self._packages if _is_within(code.name, package)]
        if packages:
            return self._packages[max(packages, key=len)]
        if path is None or _is_installed(path) or _STANDARD_LIBRARY in path.parents:
            return None
        return next(filter(None, map(self._projects.get, path.parents)), None)

    def _path_of(self, code: Code) -> Path | None:
        if not code.file:
            return None
        file = Path(code.file)
        candidates = [folder / file for folder in self._folders_at_install] + [file]
        if code.name == "__main__" and not file.is_absolute():
            candidates += [Path(folder, file.name) for folder in sys.path]
        return next(filter(os.path.exists, candidates), file).resolve()


def project_around(folder: Path) -> Path:
    """The nearest folder that is marked as a project, or else the folder itself."""
    for candidate in (folder, *folder.parents):
        if any(os.path.exists(candidate / mark) for mark in _PROJECT_MARKS):
            return candidate
    return folder


def calling_frame() -> FrameType:
    """The nearest frame that is neither the shim's own nor the standard library's."""
    frame = sys._getframe(1)
    while frame.f_back is not None and _only_passes_calls_on(Code.of(frame)):
        frame = frame.f_back
    return frame


def users_frame() -> FrameType:
    """The same, but also past trtcompat's other parts, such as a build pass that calls back."""
    frame = calling_frame()
    while frame.f_back is not None and (is_our_own(frame) or _only_passes_calls_on(Code.of(frame))):
        frame = frame.f_back
    return frame


def is_our_own(frame: FrameType) -> bool:
    return _is_within(Code.of(frame).name, "trtcompat")


@functools.lru_cache(maxsize=None)
def _only_passes_calls_on(code: Code) -> bool:
    if not code.file:  # text given to `eval` belongs to whoever gave it
        return not code.name
    path = Path(code.file).resolve()
    return _is_within(code.name, _SHIM) or (
        _STANDARD_LIBRARY in path.parents and not _is_installed(path)
    )


def _is_within(module: str, package: str) -> bool:
    return module == package or module.startswith(f"{package}.")


def _is_installed(path: Path) -> bool:
    return not _INSTALL_FOLDERS.isdisjoint(path.parts)


def _installed_package_of(path: Path) -> str:
    inside = next(p for p in (path, *path.parents) if p.parent.name in _INSTALL_FOLDERS)
    return inside.stem
