"""Follow a module's imports to the definitions in the other modules of its project."""

from __future__ import annotations

import ast
import contextlib
import os
from functools import cached_property
from typing import Any, Callable, Hashable, Iterator, NamedTuple, Protocol, TypeVar, Union

from trtcompat.port.reading.flow import Flow
from trtcompat.port.reading.kinds import Own
from trtcompat.port.reading.tree import FUNCTIONS

#: How many modules one question may pass through. Each costs a dozen frames of Python's stack.
MOST_HOPS = 20

View = TypeVar("View")


def key_of(path: str) -> str:
    """What identifies a module: its file without the suffix, or a package's folder."""
    folder, name = os.path.split(path)
    return folder if name == "__init__.py" else path[:-3] if name.endswith(".py") else path


class Neighbours(Protocol):
    """The other modules of a project, by their keys."""

    #: How many modules the question that is being answered has passed through.
    hops: int

    def find(self, importer: str, spelling: str) -> str | None:
        """The module that a file means by `a.b` or `..a`."""

    def has(self, key: str) -> bool:
        """Whether there is such a module, package or folder of modules."""

    def read(self, key: str) -> Links | None:
        """None for a folder without `__init__.py`, and for a file that cannot be read."""


class Definition(NamedTuple):
    links: Links
    node: ast.AST


#: What a name can lead to: a definition, or a whole module.
Target = Union[Definition, Own]


class Links:
    def __init__(self, flow: Flow, path: str, neighbours: Neighbours) -> None:
        self.flow = flow
        self.tree = flow.tree
        self.path = path
        self._key = key_of(path)
        self._neighbours = neighbours
        self._sources: dict[ast.alias, str | None] = {}
        self._views: dict[Hashable, Any] = {}

    def view(self, key: Hashable, make: Callable[[], View]) -> View:
        """An analysis of this module, made once for all the modules that ask about it."""
        if key not in self._views:
            self._views[key] = make()
        return self._views[key]  # type: ignore[no-any-return]

    @contextlib.contextmanager
    def hop(self) -> Iterator[bool]:
        """Whether a question may go on to one more module."""
        self._neighbours.hops += 1
        try:
            yield self._neighbours.hops <= MOST_HOPS
        finally:
            self._neighbours.hops -= 1

    @cached_property
    def imports_project(self) -> bool:
        return any(map(self.source_of, self.tree.all(ast.alias)))

    def source_of(self, alias: ast.alias) -> str | None:
        """The innermost module of the project that an import reads."""
        if alias not in self._sources:
            spellings = filter(None, self._spellings(alias))
            found = (self._neighbours.find(self.path, spelling) for spelling in spellings)
            self._sources[alias] = next(filter(None, found), None)
        return self._sources[alias]

    def imported(self, alias: ast.alias) -> list[Target]:
        """What an import binds, if that comes from the project."""
        whole, holder = self._spellings(alias)
        package = self._neighbours.find(self.path, holder) if holder else None
        found = self.in_module(package, alias.name) if package else []
        found = [t for t in found if not isinstance(t, Definition) or not self._is_twin(t, alias)]
        key = None if found else self._neighbours.find(self.path, whole)
        if key is None:
            return found
        for _ in range(0 if holder or alias.asname else whole.count(".")):
            key = os.path.dirname(key)
        return [Own(key)]

    def starred(self, name: str) -> list[Target]:
        """What `from ... import *` may have made of a name that the module does not define."""
        found = (other._at_top(name) for other in self.star_sources() if not name.startswith("_"))
        return next(filter(None, found), [])

    def star_sources(self) -> Iterator[Links]:
        """The modules whose names this one has by `import *`, those that win first."""
        pending, seen = list(self._stars), {self._key}
        while pending and len(seen) <= MOST_HOPS * 10:
            key = pending.pop()
            other = None if key in seen else self._links(key)
            seen.add(key)
            if other:
                yield other
                pending += other._stars

    def in_module(self, key: str, name: str) -> list[Target]:
        other, inner = self._links(key), os.path.join(key, name)
        found = (other._at_top(name) or other.starred(name)) if other else []
        return found or ([Own(inner)] if self._neighbours.has(inner) else [])

    def name_of(self, definition: ast.AST) -> Own:
        """A def or a class of this module, in a form that other modules and processes can use."""
        around = (definition, *(parent for _, parent in self.tree.ancestors(definition)))
        names = [node.name for node in around if isinstance(node, (*FUNCTIONS, ast.ClassDef))]
        return Own(self._key, ".".join(reversed(names)))

    def definitions_of(self, own: Own) -> list[Definition]:
        other = self._links(own.module)
        return [Definition(other, node) for node in other._named.get(own.name, ())] if other else []

    def _links(self, key: str) -> Links | None:
        return self if key == self._key else self._neighbours.read(key)

    def _at_top(self, name: str) -> list[Target]:
        return [Definition(self, node) for node in self.tree.defined_in(self.tree.root, name)]

    def _is_twin(self, found: Definition, alias: ast.alias) -> bool:
        """`from . import a` in a package's `__init__.py` finds itself, and means the module."""
        return found.links is self and found.node is alias

    def _spellings(self, alias: ast.alias) -> tuple[str, str]:
        """`a.b` and `a` for `from a import b`. The second is empty for a plain import."""
        statement = self.tree.parent(alias)
        if not isinstance(statement, ast.ImportFrom):
            return alias.name, ""
        holder = "." * statement.level + (statement.module or "")
        return holder + "." * bool(statement.module) + alias.name, holder

    @cached_property
    def _stars(self) -> list[str]:
        aliases = [alias for alias in self.tree.all(ast.alias) if alias.name == "*"]
        return list(filter(None, map(self.source_of, aliases)))

    @cached_property
    def _named(self) -> dict[str, list[ast.AST]]:
        found: dict[str, list[ast.AST]] = {}
        for kind in (*FUNCTIONS, ast.ClassDef):
            for node in self.tree.all(kind):
                found.setdefault(self.name_of(node).name, []).append(node)
        return found
