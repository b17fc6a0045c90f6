"""Everything that the rules may ask about one module."""

from __future__ import annotations

import ast
import re
from functools import cached_property
from typing import Iterator

from trtcompat import catalog
from trtcompat.catalog.releases import MAJORS
from trtcompat.port.reading import api, imports
from trtcompat.port.reading.constants import Constants
from trtcompat.port.reading.flow import Flow
from trtcompat.port.reading.guards import (
    Guards,
    fallbacks,
    has_default,
    is_for_type_checking,
    is_probed,
)
from trtcompat.port.reading.inference import Inference
from trtcompat.port.reading.kinds import UNKNOWN, instance
from trtcompat.port.reading.text import Span, Text
from trtcompat.port.reading.tree import FUNCTIONS, Tree, bound_name, end, last_name, start
from trtcompat.port.reading.uses import Use, find_uses

_SIGNS = frozenset({*api.UNMISTAKABLE, api.SHARED_GETTER, "ICudaEngine", "IExecutionContext"})
_WORTH_READING = re.compile("|".join([r"tensorrt|cuda|\btrt\b", *_SIGNS, *api.LIKELY]))


def is_worth_reading(code: str) -> bool:
    """A quick test that most code with no bearing on TensorRT fails."""
    return _WORTH_READING.search(code) is not None


def _is_sign(node: ast.Attribute) -> bool:
    if node.attr in api.LIKELY:
        return api.class_suggested_by(last_name(node.value)) == api.ENGINE
    return node.attr in _SIGNS


class Module:
    def __init__(self, code: str, root: ast.Module, target: int) -> None:
        self.target = target
        self.text = Text(code)
        self.tree = Tree(root)
        self.flow = Flow(self.tree)
        self.types = Inference(self.flow)
        self.constants = Constants(self.types, MAJORS[target].last, as_meant=True)
        self._located: set[ast.AST] = set()

    @cached_property
    def uses_tensorrt(self) -> bool:
        return bool(
            imports.aliases_under(self.tree, "tensorrt")
            or any(map(imports.is_dynamic_import, self.tree.all(ast.Call)))
            or any(map(_is_sign, self.tree.all(ast.Attribute)))
        )

    @cached_property
    def uses(self) -> list[Use]:
        """The uses of catalog names, whatever the target."""
        return list(find_uses(self.types)) if self.uses_tensorrt else []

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
        removed = (u.change for u in self.live_uses if u.change.kind is not catalog.Kind.CHANGED)
        # Scripts for 5 to 7 went on calling `destroy`, on paths that they seldom took.
        return min((7 if c.name == "destroy" else c.last[0] for c in removed), default=None)

    @cached_property
    def oldest_possible(self) -> catalog.Version:
        """The first release that has every name used, or (0, 0) if nothing shows one."""
        found = [(0, 0)]
        for node in self.tree.all(ast.Attribute):
            if node.attr in api.NEW_NAMES:
                package, _, owner = self.types.path(node.value).partition(".")
                owners = {owner} if package == "tensorrt" else self.types.classes(node.value)
                found += [api.FIRST_RELEASE.get((owner, node.attr), (0, 0)) for owner in owners]
        return max(found)

    @property
    def predates_10(self) -> bool:
        return self.newest_possible is not None and self.newest_possible < 10

    @cached_property
    def addresses_by_position(self) -> bool:
        """Whether the module runs engines the way that TensorRT 8 and earlier did."""
        running = [u for u in self.live_uses if u.change.owner in (api.ENGINE, api.CONTEXT)]
        removed = (u for u in running if u.change.kind is catalog.Kind.REMOVED)
        if any(use.change.gone_in <= 10 for use in removed):
            return True
        return bool(self.uses_of("IExecutionContext.execute_v2")) and self.oldest_possible < (8, 5)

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
            if last_name(node) in names or "engine" in last_name(node).lower()
            if self.types.kinds(node.value) - UNKNOWN == instance(api.ENGINE)
        ]

    def is_guarded(self, node: ast.AST, *, as_meant: bool = True) -> bool:
        """Whether the module has its own way round a name that the target lacks."""
        error = "ImportError" if isinstance(node, ast.alias) else "AttributeError"
        return (
            any(map(self._works_on_target, fallbacks(self.tree, node, error)))
            or has_default(node)
            or is_probed(self.tree, node, last_name(node))
            or (self.guards if as_meant else self._literal_guards).is_unreachable(node)
        )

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
        return Guards(self.types, self.target, as_meant=True)

    @cached_property
    def _literal_guards(self) -> Guards:
        return Guards(self.types, self.target, as_meant=False)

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
    def _tensorrt_names(self) -> set[tuple[str, ast.AST]]:
        tree = self.tree
        found = {
            (bound_name(alias), tree.scope(alias))
            for alias in tree.all(ast.alias)
            if imports.bound_path(tree, alias) == "tensorrt"
            and not is_for_type_checking(tree, alias)
        }
        for call in filter(imports.is_dynamic_import, tree.all(ast.Call)):
            targets = getattr(tree.parent(call), "targets", ())
            found |= {(t.id, tree.scope(t)) for t in targets if isinstance(t, ast.Name)}
        return found

    def _works_on_target(self, block: list[ast.stmt]) -> bool:
        return not any(
            start(block[0]) <= start(self.tree.statement(use.node)) < end(block[-1])
            for use in self.uses
            if use.change.kind is not catalog.Kind.CHANGED and use.change.gone_in <= self.target
        )

    def _locate_f_string_around(self, node: ast.AST) -> None:
        around = [p for _, p in self.tree.ancestors(node) if isinstance(p, ast.JoinedStr)]
        if around and around[-1] not in self._located:
            self._located.add(around[-1])
            self.text.locate_fields(around[-1])
