"""Weighing the evidence of a project."""

from __future__ import annotations

import ast
import contextlib
import functools
import os
from functools import cached_property
from pathlib import Path
from typing import Iterable, Iterator, NamedTuple, Sequence

from trtcompat.catalog import releases
from trtcompat.errors import InputError
from trtcompat.written_for import clues, files, pins
from trtcompat.written_for.clues import Clue, Reading
from trtcompat.written_for.decision import DEFAULT, Decision, widely_released
from trtcompat.written_for.guards import NAMED_TENSORS

#: Past this many files that use TensorRT, only one that brings a new name is read.
_READ_IN_FULL = 100

_CODE = (".py", ".pyw", ".ipynb")
_IMPORTS = (ast.Import, ast.ImportFrom)


def decide(
    path: str | os.PathLike[str], given: object = None, also: Sequence[Path] = ()
) -> Decision:
    """The version that a script, a notebook or a folder was written for.

    Args:
        path: The file or folder. Its whole project is read.
        given: The user's `--written-for`, which settles the matter.
        also: Files and folders outside the project that belong to the same program.
    """
    return Projects().decide(path, given, also)


class Projects:
    """Decides for many files, and reads each project once."""

    def __init__(self) -> None:
        self._by_folder: dict[Path, _Project] = {}
        self._by_root: dict[Path, _Project] = {}

    def decide(
        self, path: str | os.PathLike[str], given: object = None, also: Sequence[Path] = ()
    ) -> Decision:
        """As `decide`."""
        if given is not None:
            return Decision.parse(given, "by --written-for")
        place = Path(path).resolve()
        if place.is_dir():
            return self._project(place).decide([], also)
        return self._project(place.parent).decide([place], also)

    def _project(self, folder: Path) -> _Project:
        if folder not in self._by_folder:
            root = files.evidence_root(folder)
            if root not in self._by_root:
                self._by_root[root] = _Project(root)
            self._by_folder[folder] = self._by_root[root]
        return self._by_folder[folder]


def decide_library(package: Path, program: Decision, installed: int) -> Decision | None:
    """The version for an installed package or module, or None if it knows the installed one.

    Where the package suits the program's version too, it gets that, so that they agree.
    """
    evidence = _Evidence.of(_Project(package.parent).read_all(files.walk(package)))
    known = max([evidence.tests_for, *(clue.first for clue in evidence.clues)])
    # What a library has provided for, it keeps out of the way in more ways than can be read.
    unmet = [clue for clue in evidence.clues if known <= clue.last < installed]
    unmet = [clue for clue in unmet if clue.is_firm or evidence.probes_for <= clue.last]
    if not unmet:
        return None
    limit = min([c for c in unmet if c.is_firm] or unmet, key=lambda clue: clue.last)
    newest = widely_released(limit.last)
    suits = known <= program.major <= newest and program.major >= min(newest, DEFAULT)
    major, release = (program.major, program.release) if suits else (newest, None)
    return Decision(major, major, major, release, f"by {_cite(limit, package.parent)}")


class _Evidence(NamedTuple):
    clues: list[Clue]
    tests_for: int
    probes_for: int
    stated: set[str]

    @classmethod
    def of(cls, readings: Iterable[Reading]) -> _Evidence:
        readings = list(readings)
        # A wrapper class may have borrowed a name. Such clues start with a dot.
        borrowed = {f".{name}" for reading in readings for name in reading.defines}
        found = [clue for reading in readings for clue in reading.clues]
        found = [c._replace(is_firm=False) if c.name in borrowed else c for c in found]
        tests_for = max((reading.tests_for for reading in readings), default=0)
        probes_for = max((reading.probes_for for reading in readings), default=0)
        stated = {text for reading in readings for text in reading.states}
        return cls(found, tests_for, probes_for, stated)

    @property
    def firm(self) -> list[Clue]:
        return [clue for clue in self.clues if clue.is_firm]

    @property
    def oldest(self) -> int:
        return max((clue.first for clue in self.firm), default=min(releases.MAJORS))

    @property
    def newest(self) -> int:
        return min((clue.last for clue in self.firm), default=releases.NEWEST)

    @property
    def is_torn(self) -> bool:
        """Whether some names need a version with bindings, and others one without."""
        return self.newest < releases.FIRST_WITHOUT_BINDINGS <= self.oldest

    def allows(self, oldest: int, newest: int) -> bool:
        return max(oldest, self.oldest) <= min(newest, self.newest)

    @property
    def likeliest(self) -> int:
        """The version to act as, where the range leaves a choice."""
        modern = releases.FIRST_WITHOUT_BINDINGS
        if self.newest < modern:
            return widely_released(self.newest)
        if max(self.tests_for, self.probes_for, *(clue.first for clue in self.clues)) >= modern:
            return modern
        has_old_branch = any(clue.last < modern for clue in self.clues)
        has_names = any(NAMED_TENSORS.fullmatch(clue.name.lstrip(".")) for clue in self.clues)
        return modern if has_names and not has_old_branch else DEFAULT


class _Project:
    def __init__(self, root: Path) -> None:
        self._root = root
        self._readings: dict[Path, Reading] = {}
        self._imports: dict[Path, list[ast.Import | ast.ImportFrom]] = {}
        self._find = functools.lru_cache(maxsize=None)(files.find_source)

    def decide(self, starts: list[Path], also: Sequence[Path]) -> Decision:
        if self._setting is not None:
            return self._setting
        is_shared = files.is_shared(self._root) and bool(starts)
        together = not starts or (not is_shared and self._is_of_one_mind)
        # A script without a suffix, or in a hidden folder, is not among the project's files.
        if together and not also and self._code.issuperset(starts):
            return self._as_a_whole
        own = [self._read(path) for path in self._reachable(starts)]
        own += self.read_all(path for place in also for path in files.walk(place))
        whole = _Evidence.of([*self._all_readings, *own] if together else own)
        return self._weigh(whole if self._agrees(whole) else _Evidence.of(own))

    @cached_property
    def _as_a_whole(self) -> Decision:
        evidence = _Evidence.of(self._all_readings)
        if self._pins and evidence.is_torn:  # the pin shows which of the names are left over
            oldest, newest = self._pinned
            current = [c for c in evidence.clues if c.first <= newest and oldest <= c.last]
            evidence = evidence._replace(clues=current)
        return self._weigh(evidence)

    @cached_property
    def _is_of_one_mind(self) -> bool:
        return self._agrees(_Evidence.of(self._all_readings))

    def _agrees(self, evidence: _Evidence) -> bool:
        """Not so where scripts for different versions lie side by side."""
        runners = {
            call: {clue.path for clue in evidence.firm if clue.name.endswith(call)}
            for call in ("execute_async", "execute_async_v2", "execute_async_v3")
        }
        by_name = runners.pop("execute_async_v3")
        by_index = set().union(*runners.values())
        has_two_runners = bool(by_name - by_index and by_index - by_name)
        return evidence.allows(*self._pinned) and not has_two_runners and len(evidence.stated) < 2

    def _weigh(self, evidence: _Evidence) -> Decision:
        """A pin comes first, unless the code cannot run on it: it is stale, or broke the code."""
        if len(evidence.stated) == 1:
            with contextlib.suppress(InputError):  # `install` itself will say so
                return Decision.parse(min(evidence.stated), "by its call of trtcompat.install")
        if evidence.is_torn and self._pinned[1] >= releases.FIRST_WITHOUT_BINDINGS:
            old = widely_released(evidence.newest)
            reason = (
                f"by {self._cite_oldest_name(evidence)}, despite {self._cite_newest_name(evidence)}"
            )
            return Decision(old, old, evidence.oldest, None, reason, is_inferred=True)
        oldest, newest = self._pinned
        reasons = []
        if self._pins and oldest <= evidence.newest and evidence.oldest <= newest:
            reasons += list(dict.fromkeys(pin.where for pin in self._pins))[:2]
        else:
            oldest, newest = min(releases.MAJORS), releases.NEWEST
        is_pinned = bool(reasons)
        if evidence.newest < newest:
            newest = max(oldest, widely_released(evidence.newest))
            reasons.append(self._cite_oldest_name(evidence))
        if oldest < evidence.oldest <= newest:
            oldest = evidence.oldest
            # A lower limit is worth naming only if it bears on the choice.
            if newest >= releases.FIRST_WITHOUT_BINDINGS and oldest >= DEFAULT:
                reasons.append(self._cite_newest_name(evidence))
        if oldest < newest:
            newest = widely_released(newest)
        exact = {pin.release for pin in self._pins}
        release = exact.pop() if is_pinned and len(exact) == 1 else None
        reason = f"by {' and '.join(reasons)}" if reasons else "as nothing shows a version"
        major = min(max(evidence.likeliest, oldest), newest)
        release = release and Decision.parse(release).release
        return Decision(major, oldest, newest, release, reason, is_inferred=True)

    def _cite_oldest_name(self, evidence: _Evidence) -> str:
        return _cite(min(evidence.firm, key=lambda clue: clue.last), self._root)

    def _cite_newest_name(self, evidence: _Evidence) -> str:
        return _cite(max(evidence.firm, key=lambda clue: clue.first), self._root)

    @cached_property
    def _setting(self) -> Decision | None:
        for folder in (self._root, *self._root.parents):
            path = folder / "pyproject.toml"
            version = (files.settings_table(path) or {}).get(files.SETTING)
            if version is not None:
                return Decision.parse(version, f"by written-for in {path}")
        return None

    @cached_property
    def _files(self) -> list[Path]:
        return list(files.walk(self._root))

    @cached_property
    def _code(self) -> set[Path]:
        return {path for path in self._files if path.suffix in _CODE}

    @cached_property
    def _pins(self) -> list[pins.Pin]:
        start = len(os.path.join(self._root, ""))
        names = ((path, path.as_posix()[start:]) for path in self._files)
        found = [pin for path, name in names for pin in pins.pins_in(path, name)]
        # An exact pin, as in a lock file, settles a looser one that admits it.
        return [
            pin
            for pin in found
            if not any(
                pin.oldest <= other.oldest == other.newest <= pin.newest > pin.oldest
                for other in found
            )
        ]

    @cached_property
    def _pinned(self) -> tuple[int, int]:
        """A project with several pins, such as one for a Jetson and one for a PC, allows each."""
        majors = [major for pin in self._pins for major in (pin.oldest, pin.newest)]
        return min(majors or releases.MAJORS), max(majors or releases.MAJORS)

    @cached_property
    def _all_readings(self) -> list[Reading]:
        return self.read_all(self._files)

    def read_all(self, paths: Iterable[Path]) -> list[Reading]:
        readings: list[Reading] = []
        seen: set[bytes] = set()
        for path in paths:
            data = files.read_bytes(path) if path.suffix in _CODE else b""
            if clues.is_worth_reading(data):
                names = clues.names_mentioned(data)
                if len(readings) < _READ_IN_FULL or not names <= seen:
                    seen |= names
                    readings.append(self._read(path))
        return readings

    def _read(self, path: Path) -> Reading:
        if path not in self._readings:
            data = files.read_bytes(path)
            tree = clues.parse(path, data)
            self._imports[path] = [n for n in ast.walk(tree) if isinstance(n, _IMPORTS)]
            is_worth_reading = clues.is_worth_reading(data)
            self._readings[path] = clues.read(path, tree) if is_worth_reading else Reading()
        return self._readings[path]

    def _reachable(self, starts: list[Path]) -> list[Path]:
        """The files, and those of the project that they import, directly or not."""
        found, seen = list(starts), set(starts)
        for path in found:
            self._read(path)
            fresh = [other for other in dict.fromkeys(self._imported_by(path)) if other not in seen]
            seen.update(fresh)
            found += fresh
        return found

    def _imported_by(self, path: Path) -> Iterator[Path]:
        # Scripts reach their neighbours through `sys.path`, so each folder above may be on it.
        above = [folder for folder in path.parents if self._root in folder.parents]
        folders = (path.parent, *above, self._root)
        for node in self._imports[path]:
            package, within = "", folders
            if isinstance(node, ast.ImportFrom):
                package = f"{node.module}." if node.module else ""
                within = tuple(path.parents)[node.level - 1 : node.level] if node.level else folders
            for alias in node.names:
                parts = (package + alias.name).split(".")
                modules = (".".join(parts[: count + 1]) for count in range(len(parts)))
                yield from filter(None, (self._find(name, within) for name in modules))


def _cite(clue: Clue, root: Path) -> str:
    name = clue.path.relative_to(root) if root in clue.path.parents else clue.path.name
    line = "" if clue.path.suffix == ".ipynb" else f":{clue.line}"
    return f"`{clue.name.lstrip('.')}` in {name}{line}"
