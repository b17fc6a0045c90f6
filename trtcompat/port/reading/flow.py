"""Where a value comes from: through variables, attributes of `self`, and parameters."""

from __future__ import annotations

import ast
from collections import defaultdict
from functools import cached_property
from typing import Hashable, Iterator

from trtcompat.port.reading.tree import FUNCTIONS, Tree, last_name, literal


class Flow:
    def __init__(self, tree: Tree) -> None:
        self.tree = tree
        self._classes = {node.name: node for node in tree.all(ast.ClassDef)}
        self._calls: dict[str, list[ast.Call]] = defaultdict(list)
        for call in tree.all(ast.Call):
            self._calls[last_name(call.func)].append(call)
        self._definitions: dict[ast.AST, list[ast.AST]] = {}
        self._stores: dict[Hashable, list[ast.AST]] = defaultdict(list)
        for node in tree.all(ast.Attribute):
            if isinstance(node.ctx, ast.Store):
                self._stores[self.place(node)].append(node)

    def calls_named(self, *names: str) -> list[ast.Call]:
        """The calls of any function or method with one of these names."""
        return [call for name in names for call in self._calls.get(name, ())]

    def place(self, node: ast.AST) -> Hashable:
        """A key that is equal for expressions that spell the same variable or attribute."""
        if isinstance(node, ast.Name):
            return self.class_of_self(node) or (self.tree.home(node.id, node), node.id)
        if isinstance(node, ast.Attribute):
            return self.place(node.value), node.attr
        if isinstance(node, ast.Subscript):
            return self.place(node.value), "[]", literal(node.slice)
        return node

    def class_of_self(self, name: ast.Name) -> ast.ClassDef | None:
        """The class, if the name is the first parameter of one of its methods."""
        method = self.tree.home(name.id, name)
        if not isinstance(method, FUNCTIONS):
            return None
        first = [*method.args.posonlyargs, *method.args.args][:1]
        return self._bound_to(method) if first and first[0].arg == name.id else None

    def is_bound(self, function: ast.FunctionDef | ast.AsyncFunctionDef) -> bool:
        """Whether a function's first parameter is passed implicitly."""
        return self._bound_to(function) is not None

    def members(self, owner: ast.ClassDef, name: str) -> list[ast.AST]:
        """The definitions of an attribute in a class, or else in its nearest relative."""
        for relative in self._relatives(owner):
            found = [*self.tree.defined_in(relative, name), *self._stores.get((relative, name), ())]
            if found:
                return found
        return []

    def definitions(self, node: ast.AST) -> list[ast.AST]:
        """What may have given a name or an attribute its value."""
        if node not in self._definitions:
            self._definitions[node] = self._find_definitions(node)
        return self._definitions[node]

    def _find_definitions(self, node: ast.AST) -> list[ast.AST]:
        if isinstance(node, ast.Name):
            return self.tree.definitions(node.id, node)
        if not isinstance(node, ast.Attribute):
            return []
        owner = self._class_meant(node.value)
        own = self.members(owner, node.attr) if owner else []
        return own or self._stores.get(self.place(node), [])

    def stores_to(self, holder: ast.expr, name: str) -> list[ast.AST]:
        """The assignments to an attribute of whatever an expression spells."""
        return self._stores.get((self.place(holder), name), [])

    def assigned(self, definition: ast.AST) -> ast.expr | None:
        """The expression that a plain assignment or a `with` gives to a target."""
        parent = self.tree.parent(definition)
        if isinstance(parent, (ast.Assign, ast.AnnAssign, ast.NamedExpr)):
            return parent.value
        if isinstance(parent, ast.withitem):
            return parent.context_expr
        if isinstance(parent, (ast.Tuple, ast.List)):
            whole = self.assigned(parent)
            if isinstance(whole, (ast.Tuple, ast.List)) and len(whole.elts) == len(parent.elts):
                return dict(zip(parent.elts, whole.elts)).get(definition)  # type: ignore[call-overload,no-any-return]
        return None

    def passed(self, parameter: ast.arg) -> list[ast.expr]:
        """A parameter's default, and what the calls in this module pass for it."""
        signature = self.tree.parent(parameter)
        assert isinstance(signature, ast.arguments)
        positional = [*signature.posonlyargs, *signature.args]
        defaults = dict(zip(signature.kwonlyargs, signature.kw_defaults))
        defaults.update(zip(reversed(positional), reversed(signature.defaults)))
        values = [defaults.get(parameter)]
        for call, skipped in self._callers(self.tree.parent(signature)):
            values.append(dict(zip(positional[skipped:], call.args)).get(parameter))
            values += [keyword.value for keyword in call.keywords if keyword.arg == parameter.arg]
        return [value for value in values if value and not isinstance(value, ast.Starred)]

    def put_into(self, container: ast.expr) -> list[ast.expr]:
        """The values that `append` or an assignment to an item adds to a list."""
        return [value for _, value in self._additions.get(self.place(container), ())]

    def entries(self, table: ast.expr, key: object) -> list[ast.expr]:
        """The values that a dict may hold under a literal key, or under any if that is None."""
        pairs = list(self._additions.get(self.place(table), ()))
        for origin in self.origins(table):
            if isinstance(origin, ast.Dict):
                pairs += [(literal(k), v) for k, v in zip(origin.keys, origin.values) if k]
        return [value for spelled, value in pairs if key is None or spelled in (key, None)]

    def sources(self, definition: ast.AST) -> list[ast.expr]:
        if isinstance(definition, ast.arg):
            return self.passed(definition)
        value = self.assigned(definition)
        return [value] if value else []

    def origins(self, node: ast.expr) -> list[ast.expr]:
        """The expressions at which a value starts. A name that cannot be followed is its own."""
        found, pending, seen = [], [node], set()
        while pending:
            current = pending.pop()
            if current in seen:
                continue
            seen.add(current)
            if isinstance(current, ast.IfExp):
                pending += [current.body, current.orelse]
                continue
            sources = [self.sources(definition) for definition in self.definitions(current)]
            if not sources or not all(sources):
                found.append(current)
            pending += [source for several in sources for source in several]
        return found

    @cached_property
    def _additions(self) -> dict[Hashable, list[tuple[object, ast.expr]]]:
        """By container, each value that is put in, with its key if that is a literal."""
        found: dict[Hashable, list[tuple[object, ast.expr]]] = defaultdict(list)
        for call in self.calls_named("append"):
            if isinstance(call.func, ast.Attribute):
                found[self.place(call.func.value)] += [(None, value) for value in call.args]
        for item in self.tree.all(ast.Subscript):
            value = self.assigned(item) if isinstance(item.ctx, ast.Store) else None
            if value:
                found[self.place(item.value)].append((literal(item.slice), value))
        return found

    def _callers(self, function: ast.AST) -> Iterator[tuple[ast.Call, int]]:
        """Yield each call of a function, and how many of its parameters are passed implicitly."""
        if not isinstance(function, FUNCTIONS):
            return
        owner = self._bound_to(function)
        if owner and function.name == "__init__":
            yield from ((call, 1) for call in self.calls_named(owner.name))
        for call in self.calls_named(function.name):
            if function in self.definitions(call.func):
                yield call, int(owner is not None)

    def _bound_to(self, function: ast.FunctionDef | ast.AsyncFunctionDef) -> ast.ClassDef | None:
        owner = self.tree.scope(function)
        static = any(last_name(d) == "staticmethod" for d in function.decorator_list)
        return owner if isinstance(owner, ast.ClassDef) and not static else None

    def _class_meant(self, node: ast.expr) -> ast.ClassDef | None:
        """The class of this module that a name is, or is an instance of."""
        if not isinstance(node, ast.Name):
            return None
        owner = self.class_of_self(node) or self._classes.get(node.id)
        if owner:
            return owner
        values = [self.assigned(definition) for definition in self.definitions(node)]
        made = {last_name(value.func) if isinstance(value, ast.Call) else "" for value in values}
        return self._classes.get(made.pop()) if len(made) == 1 else None

    def _relatives(self, owner: ast.ClassDef) -> Iterator[ast.ClassDef]:
        """The class, its ancestors, then its subclasses, which a base class may rely on."""
        lineage = [owner]
        for relative in lineage:
            yield relative
            bases = (self._classes.get(last_name(base)) for base in relative.bases)
            lineage += [base for base in bases if base and base not in lineage]
        for other in self._classes.values():
            if any(last_name(base) == owner.name for base in other.bases):
                yield other
