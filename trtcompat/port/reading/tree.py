"""A syntax tree with parents and scopes, and the definitions that can reach each name."""

from __future__ import annotations

import ast
import bisect
import functools
from collections import defaultdict
from typing import Any, Iterator, Tuple, TypeVar

from trtcompat.port.reading.text import UnreadableError

MAX_NESTING = 200

FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
_OWNERS = (*FUNCTIONS, ast.ClassDef, ast.Lambda)
_LOOPS = (ast.For, ast.AsyncFor, ast.While)
_NOT_NODES = frozenset({"ctx", "op", "ops", "id", "attr", "kind", "type_comment"})
_CHILD_FIELDS = {
    kind: () if kind is ast.Constant else tuple(f for f in kind._fields if f not in _NOT_NODES)
    for kind in vars(ast).values()
    if isinstance(kind, type) and issubclass(kind, ast.AST)
}

Node = TypeVar("Node", bound=ast.AST)
Position = Tuple[int, int]


def start(node: Any) -> Position:
    return node.lineno, node.col_offset


def end(node: Any) -> Position:
    return node.end_lineno, node.end_col_offset


def arguments_of(call: ast.Call) -> list[ast.expr]:
    return [*call.args, *(keyword.value for keyword in call.keywords)]


def last_name(node: ast.AST | None) -> str:
    """`b` for `b`, `a.b` and `a.b[i]`; otherwise empty."""
    if isinstance(node, ast.Subscript):
        return last_name(node.value)
    return getattr(node, "id", None) or getattr(node, "attr", "")


def literal(node: ast.AST | None) -> Any:
    """The value of a literal, or None."""
    return node.value if isinstance(node, ast.Constant) else None


def bound_name(alias: ast.alias) -> str:
    return alias.asname or alias.name.partition(".")[0]


class Tree:
    def __init__(self, root: ast.Module) -> None:
        self.root = root
        self._parents: dict[ast.AST, ast.AST] = {}
        self._blocks: dict[ast.AST, list[ast.stmt]] = {}
        self._by_type: dict[type, list[Any]] = defaultdict(list)
        self._scopes: dict[ast.AST, ast.AST] = {}
        self._homes: dict[tuple[ast.AST, str], ast.AST | None] = {}
        self._definitions: dict[tuple[ast.AST, str], list[ast.AST]] = defaultdict(list)
        self._timelines: dict[tuple[ast.AST, str], _Timeline] = {}
        self._index_nodes()
        self._index_definitions()

    def all(self, *kinds: type[Node]) -> list[Node]:
        return [node for kind in kinds for node in self._by_type.get(kind, ())]

    def names(self, *spellings: str) -> list[ast.Name]:
        return [node for name in dict.fromkeys(spellings) for node in self._names.get(name, ())]

    @functools.cached_property
    def _names(self) -> dict[str, list[ast.Name]]:
        found = defaultdict(list)
        for node in self.all(ast.Name):
            found[node.id].append(node)
        return found

    def parent(self, node: ast.AST) -> ast.AST:
        return self._parents[node]

    def ancestors(self, node: ast.AST) -> Iterator[tuple[ast.AST, ast.AST]]:
        """Yield (child, parent) from the node up to the root."""
        while node is not self.root:
            parent = self._parents[node]
            yield node, parent
            node = parent

    def statement(self, node: ast.AST) -> ast.stmt:
        while not isinstance(node, ast.stmt):
            node = self._parents[node]
        return node

    def block(self, statement: ast.AST) -> list[ast.stmt]:
        """The statement and its siblings. Empty for a node that is no statement."""
        if isinstance(statement, ast.stmt) and statement not in self._blocks:
            for field in ("body", "orelse", "finalbody"):
                siblings = getattr(self._parents[statement], field, [])
                self._blocks.update(dict.fromkeys(siblings, siblings))
        return self._blocks.get(statement, [])

    def call_of(self, function: ast.AST) -> ast.Call | None:
        parent = self._parents[function]
        return parent if isinstance(parent, ast.Call) and parent.func is function else None

    def scope(self, node: ast.AST) -> ast.AST:
        """The module, class, function or comprehension in which a node is evaluated."""
        found = self._scopes.get(node)
        if found is None:
            found = self._scopes[node] = self._find_scope(node)
        return found

    def home(self, name: str, at: ast.AST) -> ast.AST | None:
        """The scope whose `name` is meant at a node, or None if none defines it."""
        key = self.scope(at), name
        if key not in self._homes:
            self._homes[key] = self._find_home(*key)
        return self._homes[key]

    def _find_home(self, first: ast.AST, name: str) -> ast.AST | None:
        scope = first
        while True:
            visible = scope is first or not isinstance(scope, ast.ClassDef)
            if visible and (scope, name) in self._definitions:
                return scope
            if scope is self.root:
                return None
            scope = self.scope(scope)

    def variables(self) -> set[str]:
        """The names that are defined anywhere but directly in a class."""
        return {name for scope, name in self._definitions if not isinstance(scope, ast.ClassDef)}

    def defined_in(self, scope: ast.AST, name: str) -> list[ast.AST]:
        return self._definitions.get((scope, name), [])

    def definitions(self, name: str, at: ast.AST) -> list[ast.AST]:
        """The targets, parameters, import aliases and defs that may give `name` its value."""
        home = self.home(name, at)
        if home is None:
            return []
        every = self._definitions[home, name]
        if len(every) == 1 or home is not self.scope(at):
            return every
        return self._reaching(home, name, at) or every

    def _reaching(self, home: ast.AST, name: str, use: ast.AST) -> list[ast.AST]:
        if (home, name) not in self._timelines:
            self._timelines[home, name] = _Timeline(self, home, self._definitions[home, name])
        timeline = self._timelines[home, name]
        split = bisect.bisect_right(timeline.positions, start(use))
        found, since = list(timeline.remote), (0, 0)
        for index in reversed(range(split)):
            definition = timeline.local[index]
            if self._excludes(definition, use):
                continue
            found.append(definition)
            if self._always_precedes(definition, use):
                since = timeline.positions[index]
                break
        # A later definition comes round again in any loop that began after the last sure one.
        loops = [p for _, p in self.ancestors(use) if isinstance(p, _LOOPS) and start(p) >= since]
        if loops:
            found += timeline.local[split : bisect.bisect_right(timeline.positions, end(loops[-1]))]
        return found

    def _excludes(self, definition: ast.AST, use: ast.AST) -> bool:
        """Whether the two sit in different arms of one `if`, outside any loop."""
        for child, parent in self.ancestors(definition):
            if isinstance(parent, ast.If) and start(use) < end(parent):
                in_loop = any(isinstance(p, _LOOPS) for _, p in self.ancestors(parent))
                in_body = self.block(child) is parent.body
                return in_body and start(use) > end(parent.body[-1]) and not in_loop
        return False

    def _always_precedes(self, definition: ast.AST, use: ast.AST) -> bool:
        statement: ast.AST = self.statement(definition)
        if isinstance(self.parent(definition), ast.NamedExpr):
            return False
        if isinstance(statement, _LOOPS):
            return start(use) < end(statement.body[-1])
        while isinstance(self.parent(statement), ast.With):
            statement = self.parent(statement)
        return start(use) < end(self.block(statement)[-1])

    def _find_scope(self, node: ast.AST) -> ast.AST:
        if node is self.root:
            return node
        parent = self._parents[node]
        if isinstance(node, ast.arg):
            return self._parents[parent]
        if isinstance(parent, _OWNERS) and (isinstance(node, ast.stmt) or node is parent.body):
            return parent
        if isinstance(parent, COMPREHENSIONS):
            return parent
        # Only the first iterable of a comprehension is evaluated outside it.
        if isinstance(parent, ast.comprehension) and node is parent.iter:
            whole: Any = self._parents[parent]
            return self.scope(whole) if parent is whole.generators[0] else whole
        return self.scope(parent)

    def _index_nodes(self) -> None:
        parents, by_type = self._parents, self._by_type
        level: list[Any] = [self.root]
        for _ in range(MAX_NESTING):
            below: list[ast.AST] = []
            for node in level:
                kind = type(node)
                by_type[kind].append(node)
                if kind is ast.Subscript and type(node.slice).__name__ == "Index":
                    node.slice = node.slice.value  # as Python 3.8 wraps them
                for field in _CHILD_FIELDS[kind]:
                    value = getattr(node, field)
                    for child in value if type(value) is list else (value,):
                        if isinstance(child, ast.AST):
                            parents[child] = node
                            below.append(child)
            if not below:
                return
            level = below
        raise UnreadableError(f"is nested more than {MAX_NESTING} levels deep")

    def _index_definitions(self) -> None:
        found: list[tuple[str, ast.AST]] = []
        found += [(n.id, n) for n in self.all(ast.Name) if isinstance(n.ctx, ast.Store)]
        found += [(n.arg, n) for n in self.all(ast.arg)]
        found += [(bound_name(n), n) for n in self.all(ast.alias)]
        for kind in (*FUNCTIONS, ast.ClassDef):
            found += [(n.name, n) for n in self._by_type.get(kind, ())]
        outer: dict[tuple[ast.AST, str], ast.AST] = {}
        for declaration in self.all(ast.Global):
            outer.update({(self.scope(declaration), n): self.root for n in declaration.names})
        for nonlocals in self.all(ast.Nonlocal):
            scope = self.scope(nonlocals)
            outer.update({(scope, n): self.scope(scope) for n in nonlocals.names})
        for name, node in found:
            scope = self.scope(node)
            self._definitions[outer.get((scope, name), scope), name].append(node)


class _Timeline:
    """One variable's definitions, in the order in which they take effect."""

    def __init__(self, tree: Tree, home: ast.AST, definitions: list[ast.AST]) -> None:
        self.remote = [node for node in definitions if tree.scope(node) is not home]
        effective = {
            node: self._effective(tree, node) for node in definitions if tree.scope(node) is home
        }
        self.local = sorted(effective, key=effective.__getitem__)
        self.positions = [effective[node] for node in self.local]

    @staticmethod
    def _effective(tree: Tree, definition: ast.AST) -> Position:
        statement = tree.statement(definition)
        if isinstance(statement, (ast.For, ast.AsyncFor)):
            return end(statement.iter)
        if isinstance(definition, ast.arg) or isinstance(statement, (ast.With, ast.If, ast.While)):
            return end(definition)
        return end(statement)
