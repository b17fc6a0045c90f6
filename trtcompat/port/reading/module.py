"""Everything that the rules may ask about one module."""

from __future__ import annotations

import ast
import os
import re
from functools import cached_property
from typing import AbstractSet, Iterator, Sequence

from trtcompat import catalog
from trtcompat.catalog.releases import FIRST_WITHOUT_BINDINGS, MAJORS
from trtcompat.port.reading import api, comments, imports
from trtcompat.port.reading.constants import Constants
from trtcompat.port.reading.guards import (
    Guards,
    fallbacks,
    has_default,
    is_for_type_checking,
    is_probed,
)
from trtcompat.port.reading.inference import Inference
from trtcompat.port.reading.kinds import UNKNOWN, Imported, instance, one
from trtcompat.port.reading.links import Links
from trtcompat.port.reading.situation import Exchange, Fact, Goal
from trtcompat.port.reading.text import Span, Text
from trtcompat.port.reading.tree import FUNCTIONS, bound_name, end, last_name, start
from trtcompat.port.reading.uses import Use, find_uses
from trtcompat.written_for import Decision

_USUAL_NAMES = ("trt", "tensorrt")
_WORTH_READING = re.compile("|".join([r"tensorrt|cuda|\btrt\b", *api.SIGNS, *api.LIKELY]))


def mentions_tensorrt(code: str) -> bool:
    """For code that does not parse: whether it may have a bearing on TensorRT."""
    return _WORTH_READING.search(code) is not None


def _is_sign(node: ast.Attribute) -> bool:
    if node.attr in api.LIKELY:
        return api.class_suggested_by(last_name(node.value)) == api.ENGINE
    return node.attr in api.SIGNS


class Module:
    def __init__(self, code: str, links: Links, goal: Goal, facts: Exchange) -> None:
        self.target, self.oldest, self._ignore = goal
        self.situation = situation = facts.situation
        self.facts = facts
        self.text = Text(code)
        self.tree = links.tree
        self.flow = links.flow
        self.types = Inference(links, situation.passed, situation.borrowed)
        self.constants = Constants(self.types, MAJORS[self.target].last, as_meant=True)
        self._located: set[ast.AST] = set()

    @cached_property
    def uses_tensorrt(self) -> bool:
        return self._shows_tensorrt or bool(self.uses) or bool(self._tensorrt_names)

    @cached_property
    def uses(self) -> list[Use]:
        """The uses of catalog names, whatever the target."""
        if self._shows_tensorrt or self._tensorrt_names:
            return list(find_uses(self.types, self.constants))
        if not (self.types.links.imports_project or self.situation.passed):
            return []
        # Here only the other modules show TensorRT, and a variable's name suggests nothing.
        return [use for use in find_uses(self.types, self.constants) if not use.guessed]

    @property
    def file_name(self) -> str:
        return os.path.basename(self.situation.path)

    def is_gone(self, change: catalog.Change) -> bool:
        """Whether the target lacks a name, or no longer lets it be assigned."""
        return change.kind is not catalog.Kind.CHANGED and change.gone_in <= self.target

    def lacks(self, owner: str, name: str) -> bool:
        change = catalog.find(owner, name)
        return change is not None and change.gone_in <= self.target

    def must_run_before(self, major: int) -> bool:
        """Whether the ported code has to keep working on something older than a major version."""
        return self.oldest is not None and self.oldest[0] < major

    def is_ignored(self, node: ast.AST, labels: AbstractSet[str]) -> bool:
        """Whether the settings or a comment turn off the rule with this code and name."""
        if labels & self._ignore:
            return True
        if not self._suppressions or node is self.tree.root:
            return False
        statement = self.tree.statement(node)
        lines = {self.text.line_number(self.name_span(node).start)}
        if not hasattr(statement, "body"):
            lines |= {statement.lineno, statement.end_lineno or 0}
        return any(self._suppressions.get(line, set()) & {"*", *labels} for line in lines)

    @cached_property
    def live_uses(self) -> list[Use]:
        """The sure uses that no version test keeps away from the target."""
        return [u for u in self.uses if not u.guessed and not self.is_guarded(u.node)]

    def uses_of(self, *names: str) -> list[Use]:
        return [use for name in names for use in self._live_by_name.get(name, ())]

    def members_used(self, value: ast.AST) -> set[str]:
        """The attributes that are read or set on an expression's value, wherever it goes."""
        return self._members_by_origin.get(value, set())

    def tensorrt_name(self, at: ast.AST) -> str | None:
        """The name by which code at a node can reach the `tensorrt` module, if there is one."""
        names = (n for n, scope in self._tensorrt_names if self.tree.home(n, at) is scope)
        return min(names, key=lambda name: (len(name), name), default=None)

    def calls_of(self, *names: str) -> Iterator[ast.Call]:
        """The live calls of catalog names such as `Builder.create_network`."""
        calls = (self.tree.call_of(use.node) for use in self.uses_of(*names))
        return (call for call in calls if call)

    @cached_property
    def newest_possible(self) -> int | None:
        """The last major version that has every name used, or None if the newest does."""
        spelled = (u.change for u in self.live_uses if not u.is_built)
        removed = (change for change in spelled if change.kind is not catalog.Kind.CHANGED)
        # Scripts for 5 to 7 went on calling `destroy`, on paths that they seldom took.
        return min((7 if c.name == "destroy" else c.last[0] for c in removed), default=None)

    @cached_property
    def new_names(self) -> list[tuple[ast.Attribute, str, catalog.Version]]:
        """Each use of a name that older releases lack, with its owner and its first release."""
        found = []
        for node in self.tree.all(ast.Attribute):
            if node.attr in api.NEW_NAMES:
                package, _, owner = self.types.path(node.value).partition(".")
                owners = {owner} if package == "tensorrt" else self.types.classes(node.value)
                known = (o for o in sorted(owners) if (o, node.attr) in api.FIRST_RELEASE)
                found += [(node, o, api.FIRST_RELEASE[o, node.attr]) for o in known]
        return found

    @property
    def oldest_possible(self) -> catalog.Version:
        """The first release that has every name used, or (0, 0) if nothing shows one."""
        return max((first for _, _, first in self.new_names), default=(0, 0))

    @property
    def has_old_names(self) -> bool:
        """Whether the module itself uses a name that went with the bindings or before them."""
        return self.newest_possible is not None and self.newest_possible < FIRST_WITHOUT_BINDINGS

    @cached_property
    def written_for(self) -> Decision:
        """The project's version, unless that lacks a name which this module uses."""
        decided, newest = self.situation.written_for, self.newest_possible
        if newest is None or decided.newest <= newest:
            return decided
        newest -= MAJORS[newest].limited
        major, oldest = min(decided.major, newest), min(decided.oldest, newest)
        return Decision(major, oldest, newest, reason="by the names in this file")

    @property
    def predates_10(self) -> bool | None:
        """None if the project could be for an earlier version or for a later one."""
        return self.written_for.predates(FIRST_WITHOUT_BINDINGS)

    @cached_property
    def addresses_by_position(self) -> bool:
        """Whether the module runs engines the way that TensorRT 8 and earlier did."""
        running = [u for u in self.live_uses if u.change.owner in (api.ENGINE, api.CONTEXT)]
        removed = (u for u in running if u.change.kind is catalog.Kind.REMOVED)
        if any(use.change.gone_in <= FIRST_WITHOUT_BINDINGS for use in removed):
            return True
        knows_names = self.oldest_possible >= api.FIRST_RELEASE[api.ENGINE, "get_tensor_name"]
        runs = self.uses_of("IExecutionContext.execute_v2")
        return bool(runs) and not knows_names and self.predates_10 is not False

    @cached_property
    def engine_subscripts(self) -> list[ast.Subscript]:
        """Each `engine[key]`. Inferring the type of everything that is indexed would be slow."""
        if not self.uses_tensorrt:
            return []
        attributes = self.tree.all(ast.Attribute)
        names = {last_name(n.value) for n in attributes if api.TELLING.get(n.attr) == api.ENGINE}
        for call in self.flow.calls_named("deserialize_cuda_engine", "build_engine"):
            names |= set(map(last_name, ast.walk(self.tree.statement(call))))
        names.discard("")
        return [
            node
            for node in self.tree.all(ast.Subscript)
            for name in [last_name(node)]
            if name in names or "engine" in name.lower()
            if self.types.kinds(node.value) - UNKNOWN == instance(api.ENGINE)
        ]

    @cached_property
    def may_test_version(self) -> bool:
        """False if the module neither asks TensorRT nor imports one that does."""
        return self.situation.imports_version_test or any(w in self.text.code for w in api.ASKING)

    def guards_on(self, releases: Sequence[str], *, as_meant: bool) -> Guards:
        return Guards(self.types, releases if self.may_test_version else (), as_meant=as_meant)

    def is_guarded(self, node: ast.AST, *, as_meant: bool = True) -> bool:
        """Whether the module has its own way round a name that the target lacks."""
        error = "ImportError" if isinstance(node, ast.alias) else "AttributeError"
        return (
            any(map(self._works_on_target, fallbacks(self.tree, node, error)))
            or (self.situation.is_imported and bool(self.facts[Fact.OUT_OF_REACH]))
            or has_default(node)
            or is_probed(self.tree, node, last_name(node))
            or (self.guards if as_meant else self._literal_guards).is_unreachable(node)
        )

    def is_public(self, scope: ast.AST, name: str) -> bool:
        """Whether a variable may have readers in other files, in `__all__` or in a quoted type."""
        texts = (node.value for node in self.tree.all(ast.Constant) if isinstance(node.value, str))
        if isinstance(scope, ast.ClassDef) or any(text.split(".")[0] == name for text in texts):
            return True
        is_taken = name in self.situation.taken_names or name not in api.LENDABLE
        is_lent = (self.situation.is_imported and is_taken) or self.file_name == "__init__.py"
        return scope is self.tree.root and is_lent

    def avoided_modules(self) -> set[str]:
        """The keys of the project's modules that the target never gets to import from here."""
        is_avoided: dict[str, bool] = {}
        for alias in self.tree.all(ast.alias) if self.may_test_version else ():
            key = self.types.links.source_of(alias)
            if key and is_avoided.get(key, True):
                is_avoided[key] = self.guards.is_unreachable(self.tree.statement(alias))
        return {key for key, always in is_avoided.items() if always}

    def span(self, node: ast.AST) -> Span:
        """Where a node is. An import alias has no position before Python 3.10."""
        self._locate_f_string_around(node)
        if not isinstance(node, ast.alias):
            return self.text.span(node)
        statement = self.tree.parent(node)
        begin, stop = self.text.span(statement)
        words = [re.escape(node.name), *(["as", node.asname] if node.asname else [])]
        spelling = r"[\s\\]+".join(words)
        pattern = re.compile(rf"#.*|(?<![\w.])({spelling})(?![\w.])")
        begin = self.text.code.index("import", begin + len(getattr(statement, "module", "") or ""))
        matches = (m for m in pattern.finditer(self.text.code, begin, stop) if m.group(1))
        return next((Span(*match.span()) for match in matches), Span(begin, stop))

    def name_span(self, node: ast.AST) -> Span:
        """The part of a node to point at: for an attribute or a def, only its name."""
        begin, stop = self.span(node)
        if isinstance(node, ast.Attribute):
            return Span(max(begin, stop - len(node.attr)), stop)
        if isinstance(node, FUNCTIONS):
            begin = self.text.code.index(node.name, self.text.code.index("def", begin) + 3)
            return Span(begin, begin + len(node.name))
        return Span(begin, stop)

    @cached_property
    def identifiers(self) -> frozenset[str]:
        """Every name that a new variable or function could hide, or be hidden by."""
        return frozenset({*(node.id for node in self.tree.all(ast.Name)), *self.tree.variables()})

    @cached_property
    def indent_unit(self) -> str:
        for statement in self.tree.root.body:
            body = getattr(statement, "body", None)
            indentation = self.text.indentation(body[0]) if body else None
            if indentation:
                return indentation
        return "    "

    @cached_property
    def guards(self) -> Guards:
        return self.guards_on(MAJORS[self.target][:2], as_meant=True)

    @cached_property
    def _literal_guards(self) -> Guards:
        return self.guards_on(MAJORS[self.target][:2], as_meant=False)

    @cached_property
    def _suppressions(self) -> dict[int, set[str]]:
        return comments.suppressions(self.text)

    @cached_property
    def _shows_tensorrt(self) -> bool:
        return bool(
            imports.aliases_under(self.tree, "tensorrt")
            or any(map(imports.is_dynamic_import, self.tree.all(ast.Call)))
            or self.types.has_all_of_tensorrt
            or any(map(_is_sign, self.tree.all(ast.Attribute)))
        )

    @cached_property
    def _live_by_name(self) -> dict[str, list[Use]]:
        found: dict[str, list[Use]] = {}
        for use in self.live_uses:
            found.setdefault(use.name, []).append(use)
        return found

    @cached_property
    def _members_by_origin(self) -> dict[ast.AST, set[str]]:
        found: dict[ast.AST, set[str]] = {}
        for node in self.tree.all(ast.Attribute):
            for origin in self.flow.origins(node.value):
                found.setdefault(origin, set()).add(node.attr)
        return found

    @cached_property
    def _tensorrt_names(self) -> set[tuple[str, ast.AST | None]]:
        tree = self.tree
        found: set[tuple[str, ast.AST | None]] = {
            (bound_name(alias), tree.scope(alias))
            for alias in tree.all(ast.alias)
            if self._brings_tensorrt(alias) and not is_for_type_checking(tree, alias)
        }
        if any(alias.name == "*" for alias in tree.all(ast.alias)):
            starred = {name.id: name for name in tree.all(ast.Name) if name.id in _USUAL_NAMES}
            found |= {
                (name, None)
                for name, node in starred.items()
                if self.types.targets(node) and self.types.path(node) == "tensorrt"
            }
        for call in filter(imports.is_dynamic_import, tree.all(ast.Call)):
            targets = getattr(tree.parent(call), "targets", ())
            found |= {(t.id, tree.scope(t)) for t in targets if isinstance(t, ast.Name)}
        return found

    def _brings_tensorrt(self, alias: ast.alias) -> bool:
        if alias.name in _USUAL_NAMES and self.types.links.source_of(alias):
            return self.types.of_definition(alias) >= one(Imported("tensorrt"))
        is_passed_on = imports.imported_path(self.tree, alias) != "tensorrt"
        is_ours = imports.bound_path(self.tree, alias) == "tensorrt"
        return is_ours and (self._shows_tensorrt or not is_passed_on)

    def _works_on_target(self, block: list[ast.stmt]) -> bool:
        return not any(
            start(block[0]) <= start(self.tree.statement(use.node)) < end(block[-1])
            for use in self.uses
            if self.is_gone(use.change)
        )

    def _locate_f_string_around(self, node: ast.AST) -> None:
        around = [p for _, p in self.tree.ancestors(node) if isinstance(p, ast.JoinedStr)]
        if around and around[-1] not in self._located:
            self._located.add(around[-1])
            self.text.locate_fields(around[-1])
