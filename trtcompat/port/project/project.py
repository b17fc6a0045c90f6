"""Work out each file's situation, and revise it as the files tell each other what they found."""

from __future__ import annotations

import dataclasses
import functools
import os
from collections import defaultdict
from operator import attrgetter
from pathlib import Path
from typing import Iterable, Iterator, Mapping, Sequence

from trtcompat import written_for
from trtcompat.catalog.releases import FIRST_WITHOUT_BINDINGS
from trtcompat.port.discovery import Job
from trtcompat.port.project.gpu_users import gpu_libraries
from trtcompat.port.project.graph import Graph, folders_above
from trtcompat.port.project.homes import Homes
from trtcompat.port.project.models import ModelFiles
from trtcompat.port.reading.inference import Parameter
from trtcompat.port.reading.kinds import NOTHING, Kinds
from trtcompat.port.reading.links import key_of
from trtcompat.port.reading.situation import CARRIED_BY_PLANS, Fact, Models, Situation
from trtcompat.port.results import Survey
from trtcompat.written_for import Decision, files


class Project:
    """A *group* is the files that imports join. They may share engines, so they share facts.

    A group that makes no network gets its plans from its *suppliers*: the groups that make one and
    write a file, in the nearest folder around it that has any.
    """

    def __init__(self, graph: Graph, jobs: Mapping[str, Job]) -> None:
        self._graph = graph
        self._jobs = jobs
        self._groups = graph.groups()
        self._group_of = {path: at for at, group in enumerate(self._groups) for path in group}
        self._suppliers_in: dict[str, list[int]] = defaultdict(list)
        self._source_of: dict[int, str] = {}
        self._find_suppliers()
        self._versions = written_for.Projects()
        named = (name for outline in graph.outlines.values() for name in outline.file_names)
        self._model_files = ModelFiles(graph.modules.root, named)
        self._gpu_libraries = gpu_libraries(graph, self._groups)
        strong = [path for path in self._group_of if graph.outlines[path].shows_tensorrt]
        self._homes = Homes(graph)
        #: A right guess spares a file a second reading.
        self._likely_homes = self._homes.by_plain_imports(strong)
        self._hearing = graph.importing(
            path for path in strong if graph.outlines[path].tests_version
        )
        #: For each file that has to be read.
        self.situations: dict[str, Situation] = {}
        self._shared: dict[int, Situation] = {}
        for at in self._groups_to_read():
            self._shared[at] = self._situation_of_group(at)
            for path in filter(graph.is_worth_reading, self._groups[at]):
                self._admit(path, at)

    def first_to_read(self) -> list[str]:
        """The few files that are likeliest to change what the others are to do."""
        outlines, importers = self._graph.outlines, self._graph.importers
        found = [
            path
            for path in self.situations
            if importers.get(path)
            or {Fact.MAKES_NETWORK, Fact.MAKES_EXPLICIT_BATCH} & outlines[path].hints
            == {Fact.MAKES_NETWORK}
        ]
        return found if len(found) < len(self.situations) // 2 else []

    def revise(self, surveys: Mapping[str, Survey]) -> list[str]:
        """Pass on what the files have found, and return those that are still to be read."""
        stale = self._pass_arguments(surveys)
        told: dict[int, dict[Fact, str]] = defaultdict(dict)
        for path in sorted(surveys):
            for fact, cause in surveys[path].told.items():
                told[self._group_of[path]].setdefault(fact, cause)
        carried = {
            folder: {
                fact: cause
                for at in self._suppliers_in[folder]
                for fact, cause in told[at].items()
                if fact in CARRIED_BY_PLANS
            }
            for folder in set(self._source_of.values())
        }
        covered = self._covered(path for path in surveys if Fact.INSTALLS in surveys[path].told)
        out_of_reach = self._out_of_reach(surveys)
        is_complete = len(surveys) == len(self.situations)
        for path, before in self.situations.items():
            at = self._group_of[path]
            guessed = {} if is_complete else self._shared[at].heard
            heard = {**guessed, **carried.get(self._source_of.get(at, ""), {}), **told[at]}
            if path in out_of_reach:
                heard[Fact.OUT_OF_REACH] = path
            if path in covered:
                heard[Fact.IMPORTS_SHIM] = path
            asked = surveys[path].asked if path in surveys else None
            if (
                asked is None
                or path in stale
                or any((f in heard) != (f in before.heard) for f in asked)
            ):
                self.situations[path] = dataclasses.replace(before, heard=heard)
                stale.add(path)
        return sorted(stale)

    def _pass_arguments(self, surveys: Mapping[str, Survey]) -> set[str]:
        passed: dict[str, dict[Parameter, Kinds]] = defaultdict(dict)
        news: dict[str, int] = {}
        for sender, survey in surveys.items():
            for parameter, kinds, is_news in survey.passed:
                path = self._graph.modules.file_of(parameter.function.module) or ""
                passed[path][parameter] = passed[path].get(parameter, NOTHING) | kinds
                if is_news and not self._graph.outlines[path].holds_helpers:
                    news.setdefault(path, self._group_of[sender])
        stale = set()
        for path, at in news.items():
            if path not in self.situations:
                self._admit(path, self._group_of.setdefault(path, at))
            if self.situations[path].passed != passed[path]:
                self.situations[path] = dataclasses.replace(
                    self.situations[path], passed=passed[path]
                )
                stale.add(path)
        return stale

    def rehome(self, surveys: Mapping[str, Survey]) -> list[str]:
        """Settle where the helpers go, and return the files that were written for another place."""
        needs = {path: survey.helpers for path, survey in surveys.items() if survey.helpers}
        is_project = files.is_project(Path(self._graph.modules.root))
        unread = [path for path in self._likely_homes if is_project and path not in surveys]
        homes, before = self._homes.chosen(needs, unread), self.situations
        moved = [p for p in needs if p in self._jobs and homes.get(p) != before[p].helper_module]
        for path in moved:
            before[path] = dataclasses.replace(before[path], helper_module=homes.get(path))
        return moved

    def _out_of_reach(self, surveys: Mapping[str, Survey]) -> set[str]:
        """The modules that are imported only behind a version test, or only by such modules."""
        graph = self._graph
        avoided = {(path, key) for path, survey in surveys.items() for key in survey.avoided}
        found: set[str] = set()
        while avoided:
            new = {
                path
                for path in self.situations.keys() - found
                if graph.importers.get(path) and not graph.outlines[path].is_script
                if all(i in found or (i, key_of(path)) in avoided for i, _ in graph.importers[path])
            }
            if not new:
                break
            found |= new
        return found

    def _covered(self, installers: Iterable[str]) -> set[str]:
        """The files that need no `install` of their own. In a cycle of imports, one keeps its."""
        covered: set[str] = set()
        for installer in sorted(installers):
            reach = str(written_for.project_around(Path(installer).parent)) + os.sep
            pending = [] if installer in covered else [installer]
            for path in pending:
                for importer in self._graph.sure_importers(path):
                    if (
                        importer not in covered
                        and importer != installer
                        and importer.startswith(reach)
                    ):
                        covered.add(importer)
                        pending.append(importer)
        return covered

    def _admit(self, path: str, at: int) -> None:
        self.situations[path] = dataclasses.replace(
            self._shared[at],
            path=path,
            is_given=path in self._jobs,
            is_imported=bool(self._graph.importers.get(path)),
            imports_version_test=path in self._hearing,
            helper_module=self._likely_homes.get(path),
        )

    def _find_suppliers(self) -> None:
        root, loaders = self._graph.modules.root, []
        for at, group in enumerate(self._groups):
            outlines = [self._graph.outlines[path] for path in group]
            makers = [
                p for p, outline in zip(group, outlines) if Fact.MAKES_NETWORK in outline.hints
            ]
            if not makers:
                loaders.append(at)
            elif any(outline.writes_files for outline in outlines):
                for folder in folders_above(makers[0], root):
                    self._suppliers_in[folder].append(at)
        for at in loaders:
            around = folders_above(self._groups[at][0], root)
            nearest = next((folder for folder in around if folder in self._suppliers_in), None)
            if nearest:
                self._source_of[at] = nearest

    def _groups_to_read(self) -> list[int]:
        given = {self._group_of[path] for path in self._jobs if path in self._group_of}
        folders = {self._source_of[at] for at in given if at in self._source_of}
        return sorted(given.union(*(self._suppliers_in[folder] for folder in folders)))

    def _situation_of_group(self, at: int) -> Situation:
        outlines = {path: self._graph.outlines[path] for path in self._groups[at]}
        version = min(self._decisions(self._groups[at]), key=attrgetter("major", "newest"))
        names = [(path, name) for path, outline in outlines.items() for name in outline.file_names]
        is_modern = version.predates(FIRST_WITHOUT_BINDINGS) is False
        return Situation(
            path="",
            written_for=version,
            models=Models() if is_modern else self._model_files.named(names),
            trtexec_user="" if is_modern else self._trtexec_user,
            gpu_library=self._gpu_libraries.get(at, ""),
            taken_names=frozenset().union(*(outline.takes for outline in outlines.values())),
            heard={fact: fact.name for outline in outlines.values() for fact in outline.hints},
            borrowed=frozenset().union(*(outline.borrowed for outline in outlines.values())),
        )

    @functools.cached_property
    def _trtexec_user(self) -> str:
        scripts = (path for path, outline in self._graph.outlines.items() if outline.runs_trtexec)
        return os.path.basename(next(scripts, "") or self._model_files.trtexec_user)

    def _decisions(self, group: Sequence[str]) -> Iterator[Decision]:
        """They differ only in a project that contradicts itself."""
        jobs = (self._jobs[path] for path in (*group, next(iter(self._jobs))) if path in self._jobs)
        given = next(jobs).settings.written_for
        for path in group:
            if self._graph.outlines[path].shows_tensorrt:
                yield self._versions.decide(path, given)
