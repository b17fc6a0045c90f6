"""Which code is covered, and by which era."""

from __future__ import annotations

import functools
import os
import sys
import sysconfig
from pathlib import Path
from types import FrameType, ModuleType
from typing import Callable, Iterable, NamedTuple

from trtcompat.written_for import Decision, project_around, source_of

_SHIM = __name__.rpartition(".")[0]
_GO_BETWEENS = (_SHIM, "trtcompat.startup", "importlib", "importlib_metadata", "pkg_resources")
_INSTALL_FOLDERS = {"site-packages", "dist-packages"}
_STANDARD_LIBRARY = Path(sysconfig.get_path("stdlib")).resolve()


class Code(NamedTuple):
    """A module. A notebook, or `python -c`, has a name and no file."""

    name: str
    file: str | None

    @classmethod
    def of(cls, frame: FrameType) -> Code:
        return cls(frame.f_globals.get("__name__") or "", frame.f_globals.get("__file__"))

    @classmethod
    def of_module(cls, module: object) -> Code:
        """Nothing for a lazy module, which would import itself on being asked."""
        names = vars(module) if type(module) is ModuleType else {}
        return cls(names.get("__name__") or "", names.get("__file__"))


class Scope:
    def __init__(self) -> None:
        # In each table a later entry replaces an earlier one. A narrower table wins over a wider.
        self._modules: dict[Path | str, Decision] = {}
        self._packages: dict[str, Decision] = {}
        self._projects: dict[Path, Decision] = {}
        # Python 3.8 leaves `__file__` relative, and the script may change folder later.
        self._folders_at_install: list[str] = []
        #: The version of all code that is not installed, if the user set one for the process.
        self.everywhere: Decision | None = None
        #: Decides for a package that nothing else covers. Set once there is a TensorRT.
        self._decide_library: Callable[[Path], Decision | None] | None = None
        self.written_for_of = functools.lru_cache(maxsize=None)(self._look_up)

    def cover(self, code: Code, packages: Iterable[str], written_for: Decision) -> None:
        """Cover a module, the project or installed package around it, and further packages."""
        self._folders_at_install.append(os.getcwd())
        path = self._path_of(code)
        self._modules[path or code.name] = written_for
        if path is not None and not is_installed(path):
            self._projects[project_around(path.parent)] = written_for
        elif path is None or code.name == "__main__":  # a notebook, or a tool such as `-m pytest`
            self._projects[project_around(Path.cwd().resolve())] = written_for
        if path is not None and is_installed(path):
            self._packages[package_folder(Code(code.name, str(path))).stem] = written_for
        self._packages.update(dict.fromkeys(packages, written_for))
        self.written_for_of.cache_clear()

    def cover_libraries(self, decide: Callable[[Path], Decision | None]) -> None:
        """From now on, ask `decide` once about each other package that uses TensorRT."""
        self._decide_library = functools.lru_cache(maxsize=None)(decide)
        self.written_for_of.cache_clear()

    def covered_files(self) -> list[Path]:
        """Those of the covered modules that have been imported."""
        codes = map(Code.of_module, list(sys.modules.values()))
        return [Path(code.file) for code in codes if code.file and self._named_version(code)]

    def caller_written_for(self) -> Decision | None:
        frame = calling_frame()
        found = self.written_for_of(Code.of(frame))
        # A library's lazy importer does not mention TensorRT, but the file that uses it does.
        while found is None and frame.f_back and _package_of(frame.f_back) == _package_of(frame):
            frame = frame.f_back
            found = self.written_for_of(Code.of(frame))
        return found

    def caller_era(self) -> int | None:
        """The era of the code that called into the shim, or None if it is not covered."""
        written_for = self.caller_written_for()
        return None if written_for is None else written_for.major

    def _look_up(self, code: Code) -> Decision | None:
        named, path = self._named_version(code), self._path_of(code)
        if named or path is None or self._decide_library is None:
            return named
        if code.name == "__main__" or _is_within(code.name, "trtcompat") or _is_standard(path):
            return None
        package = package_folder(Code(code.name, str(path)))
        # Reading all of a package such as torch takes seconds, so this file has to give a reason.
        found = self._decide_library(package) if source_of(path) else None
        if found is not None:
            self._packages[package.stem] = found
            self.written_for_of.cache_clear()
        return found

    def _named_version(self, code: Code) -> Decision | None:
        if _is_within(code.name, "trtcompat"):
            return None
        path = self._path_of(code)
        if (path or code.name) in self._modules:
            return self._modules[path or code.name]
        packages = [package for package in self._packages if _is_within(code.name, package)]
        if packages:
            return self._packages[max(packages, key=len)]
        if path is None or is_installed(path) or _is_standard(path):
            return None
        return next(filter(None, map(self._projects.get, path.parents)), self.everywhere)

    def _path_of(self, code: Code) -> Path | None:
        if not code.file:
            return None
        file = Path(code.file)
        candidates = [folder / file for folder in self._folders_at_install] + [file]
        if code.name == "__main__" and not file.is_absolute():
            candidates += [Path(folder, file.name) for folder in sys.path]
        return next(filter(os.path.exists, candidates), file).resolve()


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
    return _package_of(frame) == "trtcompat"


def _package_of(frame: FrameType) -> str:
    return Code.of(frame).name.partition(".")[0]


@functools.lru_cache(maxsize=None)
def _only_passes_calls_on(code: Code) -> bool:
    if any(_is_within(code.name, package) for package in _GO_BETWEENS):
        return True
    if not code.file:  # text given to `eval` belongs to whoever gave it
        return not code.name
    return _is_standard(Path(code.file).resolve())


def _is_within(module: str, package: str) -> bool:
    return module == package or module.startswith(f"{package}.")


def is_installed(path: Path) -> bool:
    return not _INSTALL_FOLDERS.isdisjoint(path.parts)


def _is_standard(path: Path) -> bool:
    return _STANDARD_LIBRARY in path.parents and not is_installed(path)


def package_folder(code: Code) -> Path:
    """The top package that a module's file belongs to, or the file itself."""
    path = Path(str(code.file))
    places = [path, *path.parents]
    if is_installed(path):
        tops = (p for p in places if p.parent.name in _INSTALL_FOLDERS or p.parent.suffix == ".egg")
        return next(tops)
    top = places[min(code.name.count(".") + (path.stem == "__init__"), len(places) - 1)]
    return top if top.stem == code.name.partition(".")[0] else path
