"""Choose the module for a project's helpers: one that as many files as possible can import."""

from __future__ import annotations

import os
from collections import Counter
from typing import Iterable, Iterator

from trtcompat.port.project.graph import Graph, folders_above
from trtcompat.port.reading.situation import HelperModule
from trtcompat.port.writing.helpers import FORMAT, MODULE_NAME


def helper_modules(graph: Graph, paths: Iterable[str]) -> dict[str, HelperModule]:
    """By file. A file that could share its helpers with no other is left out."""
    loads = any(outline.imports_by_name for outline in graph.outlines.values())
    reach = {path: _reachable(graph, path, loads) for path in paths if path.endswith(".py")}
    users = Counter(folder for folders in reach.values() for folder in folders)
    homes = {folder: _home_in(graph, folder) for folder in users}

    def merit(folder: str) -> tuple[bool, int, int]:
        return homes[folder] in graph.outlines, users[folder], len(folder)

    found = {}
    for path, folders in reach.items():
        best = max(sorted(folders), key=merit, default=None)
        if best and merit(best)[:2] > (False, 1) and homes[best] != path:
            name = os.path.basename(homes[best])[: -len(".py")]
            statement = f"from {folders[best]} import {name}" if folders[best] else f"import {name}"
            found[path] = HelperModule(homes[best], statement, name)
    return found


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
        if name or above in folders_above(path, modules.root)
    }
    ways = [_as_imported(graph, path, spelling) for _, spelling in graph.importers.get(path, ())]
    if any(spelling.startswith(".") for spelling in outline.top_imports):
        ways = [_in_package(graph, path)]
    elif outline.is_script or not ways:
        ways.append(_by_itself(graph, path, proven, may_be_loaded))
    found = {f: name for f, name in ways[0].items() if all(way.get(f) == name for way in ways)}
    found = {**proven, **found}
    is_installed = any(
        os.path.exists(os.path.join(modules.root, name)) for name in ("setup.py", "pyproject.toml")
    )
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
