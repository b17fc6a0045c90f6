"""Choose the module for a project's helpers, and the way in which each file imports it."""

from __future__ import annotations

import functools
import os
from collections import Counter, defaultdict
from typing import AbstractSet, Iterable, Iterator, Mapping

from trtcompat.port.project.graph import Graph, folders_above
from trtcompat.port.reading.situation import HelperModule
from trtcompat.port.writing.helpers import FORMAT, MODULE_NAME

_INSTALLED_BY = ("setup.py", "pyproject.toml")
#: A folder with one of these may be copied somewhere without the rest.
_SHIPPED_BY = (*_INSTALLED_BY, "setup.cfg", "Dockerfile", ".git")


class Homes:
    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        loads = any(outline.imports_by_name for outline in graph.outlines.values())
        self._reach = functools.lru_cache(None)(lambda path: _reachable(graph, path, loads))
        self._home = functools.lru_cache(None)(functools.partial(_home_in, graph))
        self._unit = functools.lru_cache(None)(self._shipped_with)

    def by_plain_imports(self, paths: Iterable[str]) -> dict[str, HelperModule]:
        """By file. A file that could share its helpers with no other is left out."""
        reach = {path: self._reach(path) for path in paths if path.endswith(".py")}
        users = Counter(folder for folders in reach.values() for folder in folders)

        def merit(folder: str) -> tuple[bool, int, int]:
            return self._home(folder) in self._graph.outlines, users[folder], len(folder)

        found = {}
        for path, folders in reach.items():
            best = max(sorted(folders), key=merit, default=None)
            if best and merit(best)[:2] > (False, 1) and self._home(best) != path:
                found[path] = self._module(path, best)
        return found

    def chosen(
        self, needs: Mapping[str, AbstractSet[str]], undecided: Iterable[str]
    ) -> dict[str, HelperModule]:
        """For the files that need helpers, and those that may when their turn comes."""
        found = self.by_plain_imports([*needs, *undecided])
        units: dict[str, list[str]] = defaultdict(list)
        for path in needs:
            units[self._unit(os.path.dirname(path))] += [path] if path.endswith(".py") else []
        for unit, paths in units.items():
            existing = {
                os.path.dirname(path)
                for path, outline in self._graph.outlines.items()
                if outline.holds_helpers == FORMAT and self._unit(os.path.dirname(path)) == unit
            }
            places = {(name, found.get(p, [p])[0]) for p in paths for name in needs[p]}
            if paths and (existing or len(places) > len({name for name, _ in places})):
                found.update(self._gathered(paths, existing))
        return found

    def _gathered(self, paths: list[str], existing: set[str]) -> dict[str, HelperModule]:
        """One module for all, which those that have no plain import of it add to `sys.path`."""
        common = os.path.commonpath([os.path.dirname(path) for path in paths])
        plain = Counter(folder for path in paths for folder in self._reach(path))
        bounds = {path: self._bound_of(path) for path in paths}
        confined = Counter(bounds.values())

        def merit(folder: str) -> tuple[bool, int, bool, bool, int, int]:
            able = sum(n for bound, n in confined.items() if _is_in(folder, bound))
            is_plain = plain[folder] == len(paths)
            return folder in existing, able, is_plain, folder == common, plain[folder], len(folder)

        best = max(sorted({common, *existing, *plain, *confined}), key=merit)
        name = os.path.basename(self._home(best))
        able = [
            path
            for path in paths
            if best in self._reach(path)
            or (_is_in(best, bounds[path]) and not self._has_other(path, name, best))
        ]
        return {path: self._module(path, best) for path in able if able[1:] or existing}

    def _module(self, path: str, folder: str) -> HelperModule:
        name = os.path.basename(self._home(folder))[: -len(".py")]
        package = self._reach(path).get(folder)
        statement = f"from {package} import {name}" if package else f"import {name}"
        way = "" if package is not None else os.path.relpath(folder, os.path.dirname(path))
        return HelperModule(self._home(folder), statement, name, way.replace(os.sep, "/"))

    def _bound_of(self, path: str) -> str:
        """What a file can count on having around it: its package, if that is installed."""
        modules, folder = self._graph.modules, os.path.dirname(path)
        bound = self._unit(folder)
        if modules.is_package(folder) and _has_any(bound, _INSTALLED_BY):
            return list(_in_package(self._graph, path))[-1]
        return bound

    def _has_other(self, path: str, name: str, folder: str) -> bool:
        """Whether another module of that name would be found first."""
        around = set(folders_above(path, self._graph.modules.root)) - {folder}
        return any(_has_any(other, [name]) for other in around)

    def _shipped_with(self, folder: str) -> str:
        is_top = len(folder) <= len(self._graph.modules.root) or _has_any(folder, _SHIPPED_BY)
        return folder if is_top else self._unit(os.path.dirname(folder))


def _has_any(folder: str, names: Iterable[str]) -> bool:
    return any(os.path.lexists(os.path.join(folder, name)) for name in names)


def _is_in(folder: str, other: str) -> bool:
    return os.path.join(folder, "").startswith(os.path.join(other, ""))


def _home_in(graph: Graph, folder: str) -> str:
    stem = os.path.join(folder, MODULE_NAME)
    while os.path.lexists(f"{stem}.py") or os.path.lexists(stem):
        outline = graph.outlines.get(f"{stem}.py")
        if outline and outline.holds_helpers == FORMAT:
            break
        stem += "_"
    return f"{stem}.py"


def _reachable(graph: Graph, path: str, may_be_loaded: bool) -> dict[str, str]:
    """The folders that a file is sure to be able to import from, each with its spelling."""
    modules, outline, folder = graph.modules, graph.outlines[path], os.path.dirname(path)
    sources = (modules.source_of(path, s) for s in outline.top_imports if not s.startswith("."))
    # A module that is found in some other folder may be there only after `sys.path.append`.
    proven = {
        above: name
        for source in filter(None, sources)
        for above, name in _along(*source)
        if name
        or above in folders_above(path, modules.root)
        or os.path.basename(source[0]).rstrip("_") == MODULE_NAME
    }
    ways = [_as_imported(graph, path, spelling) for _, spelling in graph.importers.get(path, ())]
    if any(spelling.startswith(".") for spelling in outline.top_imports):
        ways = [_in_package(graph, path)]
    elif outline.is_script or not ways:
        ways.append(_by_itself(graph, path, proven, may_be_loaded))
    found = {f: name for f, name in ways[0].items() if all(way.get(f) == name for way in ways)}
    found = {**proven, **found}
    is_installed = _has_any(modules.root, _INSTALLED_BY)
    # A module beside a package is not installed with it.
    ships = is_installed and modules.is_package(folder) and not outline.is_script
    return {
        above: name
        for above, name in found.items()
        if len(above) >= len(modules.root)
        if os.path.isdir(above) and (name or not ships or above == folder)
    }


def _by_itself(
    graph: Graph, path: str, proven: dict[str, str], may_be_loaded: bool
) -> dict[str, str]:
    """For a file that no import leads to: it may be run by its path, with `-m`, or be loaded."""
    outline, folder = graph.outlines[path], os.path.dirname(path)
    may_be_run = outline.is_script or outline.acts_at_once
    if graph.modules.is_package(folder):
        return {} if may_be_run else _in_package(graph, path)
    if folder == graph.modules.root:
        return {folder: ""}
    starts_above = not outline.changes_path and any(
        f != folder and not n for f, n in proven.items()
    )
    return {} if starts_above or (may_be_loaded and not may_be_run) else {folder: ""}


def _as_imported(graph: Graph, path: str, spelling: str) -> dict[str, str]:
    if spelling.startswith("."):
        return _in_package(graph, path)
    folder = os.path.dirname(path)
    is_package = path.endswith("__init__.py")
    found = dict(_along(folder if is_package else path[: -len(".py")], spelling))
    return {**found, folder: "."} if found.get(folder) else found


def _in_package(graph: Graph, path: str) -> dict[str, str]:
    """The file's own folder and the packages around it, by relative imports."""
    found = {os.path.dirname(path): "."}
    for depth, folder in enumerate(folders_above(path, graph.modules.root), 1):
        if not graph.modules.is_package(folder):
            break
        found[folder] = "." * depth
    return found


def _along(key: str, spelling: str) -> Iterator[tuple[str, str]]:
    """For `a.b`: the folders `a/b` if it is one, `a`, and the one that holds `a`."""
    parts = spelling.split(".")
    while True:
        yield key, ".".join(parts)
        if not parts:
            return
        key, parts = os.path.dirname(key), parts[:-1]
