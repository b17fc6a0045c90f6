"""Which of a project's files import which."""

from __future__ import annotations

import os
from collections import OrderedDict, defaultdict
from typing import Iterable, Iterator, Mapping

from trtcompat.port.loading import load
from trtcompat.port.project.outline import Outline
from trtcompat.port.reading import api
from trtcompat.port.reading.flow import Flow
from trtcompat.port.reading.links import Links, key_of
from trtcompat.port.reading.text import UnreadableError
from trtcompat.port.reading.tree import Tree

#: A project's `tensorrt.py` or `cuda/` is its own layer over that library, and does not hide it.
_NEVER_OWN = frozenset({*api.MODULES, "cuda", "numpy", "onnx", "pycuda", "torch", "trtcompat"})
#: How much code a process keeps parsed. Its trees take about a hundred times as much memory.
_KEPT_CHARACTERS = 400_000
_KEPT_AT_LEAST = 8


def folders_above(path: str, top: str) -> Iterator[str]:
    """From a file's own folder up to `top`."""
    while len(path) > len(top):
        path = os.path.dirname(path)
        yield path


class Modules:
    """The modules of a project. It finds one by its spelling, and reads it when asked."""

    def __init__(self, root: str, paths: Iterable[str]) -> None:
        self.root = root
        self.hops = 0
        self._files = {key_of(path): path for path in paths if path.endswith(".py")}
        self._folders = {folder for key in self._files for folder in folders_above(key, root)}
        self._by_last_name: dict[str, list[str]] = defaultdict(list)
        for key in self._files:
            self._by_last_name[os.path.basename(key)].append(key)
        self._found: dict[tuple[str, str], str | None] = {}
        self._kept: OrderedDict[str, tuple[Links | None, int]] = OrderedDict()
        self._kept_characters = 0

    def file_of(self, key: str) -> str | None:
        return self._files.get(key)

    def has(self, key: str) -> bool:
        return key in self._files or key in self._folders

    def is_package(self, folder: str) -> bool:
        return self._files.get(folder, "").endswith("__init__.py")

    def find(self, importer: str, spelling: str) -> str | None:
        question = importer[: importer.rfind(os.sep) or 1], spelling
        if question not in self._found:
            self._found[question] = self._search(*question)
        return self._found[question]

    def source_of(self, importer: str, spelling: str) -> tuple[str, str] | None:
        """The module that an outline's import reads, and the part of the spelling that names it."""
        dots = len(spelling) - len(spelling.lstrip("."))
        for candidate in (spelling, spelling[: max(spelling.rfind("."), dots)]):
            key = self.find(importer, candidate) if candidate else None
            if key:
                return key, candidate
        return None

    def read(self, key: str) -> Links | None:
        if key not in self._kept and key in self._files:
            try:
                document = load(self._files[key])
                links = Links(Flow(Tree(document.parse())), self._files[key], self)
                self.keep(key, links, len(document.code))
            except (OSError, UnreadableError):
                self.keep(key, None, 0)
        if key not in self._kept:
            return None
        self._kept.move_to_end(key)
        return self._kept[key][0]

    def keep(self, key: str, links: Links | None, size: int) -> None:
        if key in self._kept:
            return
        self._kept[key] = links, size
        self._kept_characters += size
        while self._kept_characters > _KEPT_CHARACTERS and len(self._kept) > _KEPT_AT_LEAST:
            self._kept_characters -= self._kept.popitem(last=False)[1][1]

    def _search(self, folder: str, spelling: str) -> str | None:
        dotted = spelling.lstrip(".")
        parts = dotted.split(".") if dotted else []
        if dotted != spelling:
            for _ in range(len(spelling) - len(dotted) - 1):
                folder = os.path.dirname(folder)
            key = os.path.join(folder, *parts)
            return key if key in self._files else None
        if parts[0] in _NEVER_OWN or parts[-1] not in self._by_last_name:
            return None
        for base in (folder, *folders_above(folder, os.path.dirname(self.root))):
            key = os.path.join(base, *parts)
            is_on_path = base in (folder, self.root) or not self.is_package(base)
            if key in self._files and is_on_path:
                return key
        # Under `src/`, or in a folder that the project adds to `sys.path`.
        tail = os.path.join(os.sep, *parts)
        keys = (key for key in self._by_last_name.get(parts[-1], ()) if key.endswith(tail))
        elsewhere = (key for key in keys if not self.is_package(key[: -len(tail)]))
        first = next(elsewhere, None)
        return None if next(elsewhere, None) else first


class Graph:
    def __init__(self, modules: Modules, outlines: Mapping[str, Outline]) -> None:
        self.modules = modules
        self.outlines = outlines
        self.importers: dict[str, list[tuple[str, str]]] = defaultdict(list)
        """By file, each file that imports it, with the spelling."""
        for path, outline in outlines.items():
            found = (modules.source_of(path, spelling) for spelling in outline.imports)
            for key, spelling in dict.fromkeys(filter(None, found)):
                source = modules.file_of(key)
                if source and source != path and not outlines[source].holds_helpers:
                    self.importers[source].append((path, spelling))
        self._distances = self._measure()

    def is_worth_reading(self, path: str) -> bool:
        """Whether a file can hold a finding, or hand TensorRT's objects to one that can."""
        distance = self._distances.get(path)
        return distance is not None and (distance < 2 or self.outlines[path].has_clues)

    def importing(self, sources: Iterable[str]) -> set[str]:
        """The files whose imports lead to any of the sources."""
        found: set[str] = set()
        pending = list(sources)
        for path in pending:
            new = {importer for importer, _ in self.importers.get(path, ())} - found
            found |= new
            pending += new
        return found

    def sure_importers(self, path: str) -> Iterator[str]:
        """The files that cannot be imported without this one."""
        for importer, spelling in self.importers.get(path, ()):
            if any(top.startswith(spelling) for top in self.outlines[importer].top_imports):
                yield importer

    def groups(self) -> list[list[str]]:
        """The files that use TensorRT and those that lead to them, as imports join them."""
        joined: dict[str, list[str]] = {path: [] for path in self._distances}
        for path in self._distances:
            for importer, _ in self.importers.get(path, ()):
                joined[path].append(importer)
                joined[importer].append(path)
        groups, seen = [], set()
        for first in sorted(joined):
            group = [] if first in seen else [first]
            seen.add(first)
            for path in group:
                for other in joined[path]:
                    if other not in seen:
                        seen.add(other)
                        group.append(other)
            groups += [sorted(group)] if group else []
        return groups

    def _measure(self) -> dict[str, int]:
        """How many imports lie between a file and TensorRT, not counting an `__init__.py`."""
        distances = {path: 0 for path, outline in self.outlines.items() if outline.shows_tensorrt}
        pending = list(distances)
        for path in pending:
            for importer, _ in self.importers.get(path, ()):
                step = not importer.endswith("__init__.py")
                distance = min(distances[path] + step, 2)
                if distance < distances.get(importer, 3):
                    distances[importer] = distance
                    pending.append(importer)
        return distances
