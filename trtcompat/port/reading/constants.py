"""Evaluate the small expressions with which scripts test TensorRT's version and features."""

from __future__ import annotations

import ast
import itertools
import operator
import re
from typing import Any, Callable

from trtcompat import catalog
from trtcompat.port.reading import api
from trtcompat.port.reading.imports import aliases_under
from trtcompat.port.reading.inference import Inference
from trtcompat.port.reading.links import Definition, Target
from trtcompat.port.reading.tree import FUNCTIONS, last_name, literal

_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.In: lambda item, container: item in container,
    ast.NotIn: lambda item, container: item not in container,
    ast.Add: operator.add,
    ast.BitOr: operator.or_,
    ast.LShift: lambda value, bits: value << min(bits, 64),
    ast.Mult: lambda left, right: float(left) * float(right),
    ast.Mod: lambda text, value: text % value if re.fullmatch("[^%]*%s[^%]*", text) else None,
}
_CONVERSIONS: dict[str, Callable[..., Any]] = {
    "int": int,
    "float": float,
    "bool": bool,
    "tuple": tuple,
    "list": list,
    "str": lambda value: value if isinstance(value, str) else int.__str__(value),
}
_TEXT_METHODS = frozenset(
    {"upper", "lower", "strip", "split", "partition", "replace", "startswith"}
)
_METADATA = re.compile(r"(importlib[._]metadata\.(version|distribution)|.*\.get_distribution)")
_VERSION_PARSERS = frozenset({"parse", "Version", "LooseVersion", "StrictVersion", "parse_version"})


class NotConstantError(Exception):
    """The source does not settle an expression's value."""


def numbers_in(version: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", version)))


class VersionText(str):
    """`trt.__version__`, or a piece of it."""


class _ParsedVersion(tuple):  # type: ignore[type-arg]
    @classmethod
    def of(cls, text: str) -> _ParsedVersion:
        return cls((*numbers_in(text), 0, 0, 0)[:4])


class Constants:
    """Values on one release of TensorRT.

    With `as_meant`, a test that takes the major version to be one digit long gives the answer
    that its author wanted. Without a release, nothing that depends on TensorRT has a value.
    """

    def __init__(self, inference: Inference, release: str | None, *, as_meant: bool) -> None:
        self._inference = inference
        self._flow = inference.flow
        self._links = inference.links
        self._release = release
        self._as_meant = as_meant
        self._known: dict[ast.AST, Any] = {}
        self._calling: tuple[ast.AST, ...] = ()

    def get(self, node: ast.AST) -> Any:
        """The value, or None where the source does not settle it."""
        try:
            return self._value(node)
        except NotConstantError:
            return None

    def _value(self, node: ast.AST) -> Any:
        if node not in self._known:
            self._known[node] = NotConstantError
            try:
                self._known[node] = self._evaluate(node)
            except (TypeError, ValueError, LookupError, OverflowError):
                raise NotConstantError from None
        if self._known[node] is NotConstantError:
            raise NotConstantError
        return self._known[node]

    def _evaluate(self, node: ast.AST) -> Any:
        if isinstance(node, ast.Constant):
            return node.value
        if isinstance(node, (ast.Name, ast.Attribute)):
            return self._reference(node)
        if isinstance(node, ast.JoinedStr):
            return "".join(map(self._value, node.values))
        if isinstance(node, ast.FormattedValue) and not node.format_spec and node.conversion < 0:
            return self._value(node.value)
        if isinstance(node, (ast.Tuple, ast.List)):
            return (tuple if isinstance(node, ast.Tuple) else list)(map(self._value, node.elts))
        if isinstance(node, (ast.ListComp, ast.GeneratorExp)):
            return self._comprehension(node)
        if isinstance(node, ast.Subscript):
            return self._subscript(node)
        if isinstance(node, ast.Call):
            return self._call(node)
        return self._operation(node)

    def _operation(self, node: ast.AST) -> Any:
        if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Not):
            return not self._value(node.operand)
        if isinstance(node, ast.BinOp):
            return _OPERATORS[type(node.op)](self._value(node.left), self._value(node.right))
        if isinstance(node, ast.IfExp):
            return self._value(node.body if self._value(node.test) else node.orelse)
        if isinstance(node, ast.Compare):
            values = [self._value(operand) for operand in (node.left, *node.comparators)]
            return all(map(self._compare, node.ops, values, values[1:]))
        if isinstance(node, ast.BoolOp):
            decisive = isinstance(node.op, ast.Or)
            values = [self.get(operand) for operand in node.values]
            if any(isinstance(value, bool) and value is decisive for value in values):
                return decisive
            if all(isinstance(value, bool) for value in values):
                return not decisive
        raise NotConstantError

    def _compare(self, op: ast.cmpop, left: Any, right: Any) -> bool:
        sides = (left, right)
        if any(isinstance(side, _ParsedVersion) for side in sides):
            left, right = (_ParsedVersion.of(s) if isinstance(s, str) else s for s in sides)
        elif self._as_meant and is_text_ordering(op, left, right):
            left, right = (numbers_in(_dotted(side)) for side in sides)
        return bool(_OPERATORS[type(op)](left, right))

    def _reference(self, node: ast.Name | ast.Attribute) -> Any:
        if self._inference.path(node) == "tensorrt.__version__":
            return self._version()
        if isinstance(node, ast.Attribute) and self._asks_metadata(node.value):
            return {"version": self._version()}[node.attr]
        if isinstance(node, ast.Attribute) and isinstance(self.get(node.value), _ParsedVersion):
            parsed = self._value(node.value)
            return {"major": parsed[0], "minor": parsed[1], "release": parsed[:3]}[node.attr]
        own = (Definition(self._links, found) for found in self._flow.definitions(node))
        return self._agreed([*own] or self._inference.targets(node))

    def _agreed(self, targets: list[Target]) -> Any:
        """The one value that several definitions give, wherever in the project they are."""
        values = []
        for target in targets:
            with self._links.hop() as may:
                if not (may and isinstance(target, Definition)):
                    raise NotConstantError
                if not _stands_in_for_tensorrt(target):
                    values.append(self._at(target)._defined(target.node))
        if any(value != values[0] for value in values):
            raise NotConstantError
        return values[0]

    def _at(self, target: Definition) -> Constants:
        if target.links is self._links:
            return self
        return target.links.view(
            (Constants, self._release, self._as_meant),
            lambda: Constants(Inference.of(target.links), self._release, as_meant=self._as_meant),
        )

    def _defined(self, target: ast.AST) -> Any:
        if isinstance(target, ast.arg):
            return self._value(target)
        if isinstance(target, ast.alias):
            return self._agreed(self._links.imported(target))
        value = self._flow.assigned(target)
        if value:
            return self._value(value)
        whole = self._flow.tree.parent(target)
        if isinstance(whole, ast.Tuple) and isinstance(target, ast.expr):
            return self._defined(whole)[whole.elts.index(target)]
        raise NotConstantError

    def _subscript(self, node: ast.Subscript) -> Any:
        container = self._value(node.value)
        if isinstance(node.slice, ast.Slice):
            bounds = (node.slice.lower, node.slice.upper, node.slice.step)
            key: Any = slice(*(bound and self._value(bound) for bound in bounds))
        else:
            key = self._value(node.slice)
        if not isinstance(container, VersionText):
            return container[key]
        if self._as_meant and key in (0, slice(None, 1), slice(0, 1)):
            return VersionText(container.partition(".")[0])
        return VersionText(container[key])

    def _comprehension(self, node: ast.ListComp | ast.GeneratorExp) -> list[int]:
        if isinstance(node.elt, ast.Call) and last_name(node.elt.func) == "int":
            return [int(part) for part in self._value(node.generators[0].iter)]
        raise NotConstantError

    def _call(self, call: ast.Call) -> Any:
        name = last_name(call.func)
        if name == "hasattr":
            return self._has(call.args[0], self._value(call.args[1]))
        if name == "map" and last_name(call.args[0]) == "int":
            return [int(part) for part in self._value(call.args[1])]
        if self._asks_metadata(call) and name == "version":
            return self._version()
        if name in _VERSION_PARSERS and call.args:
            return _ParsedVersion.of(self._value(call.args[0]))
        for function in self._inference.callees(call):
            return self._result(call, function)
        if name not in _CONVERSIONS and name not in _TEXT_METHODS:
            raise NotConstantError
        arguments = [self._value(argument) for argument in call.args]
        if name in _TEXT_METHODS and isinstance(call.func, ast.Attribute):
            text = self._value(call.func.value)
            result = getattr(str, name)(text, *arguments)
            if not isinstance(text, VersionText) or isinstance(result, bool):
                return result
            return VersionText(result) if isinstance(result, str) else [*map(VersionText, result)]
        return _CONVERSIONS[name](*arguments)

    def _result(self, call: ast.Call, callee: Definition) -> Any:
        """What a function of assignments, `if` and `return` gives for a call's arguments."""
        function = callee.node
        if function in self._calling or not isinstance(function, FUNCTIONS):
            raise NotConstantError
        inner = Constants(self._at(callee)._inference, self._release, as_meant=self._as_meant)
        inner._calling = (*self._calling, function)
        parameters = function.args.args[callee.links.flow.is_bound(function) :]
        for parameter, default in zip(reversed(parameters), reversed(function.args.defaults)):
            if isinstance(default, ast.Constant):
                inner._known[parameter] = default.value
        by_name = {given.arg: given.value for given in call.keywords}
        for parameter, value in itertools.zip_longest(parameters, call.args[: len(parameters)]):
            given = value or by_name.get(parameter.arg)
            if given:
                inner._known[parameter] = self._value(given)
        with self._links.hop() as may:
            return inner._returned(function.body if may else [])

    def _returned(self, statements: list[ast.stmt]) -> Any:
        for index, statement in enumerate(statements):
            if isinstance(statement, ast.Return) and statement.value:
                return self._value(statement.value)
            if isinstance(statement, ast.If):
                arm = statement.body if self._value(statement.test) else statement.orelse
                return self._returned(arm + statements[index + 1 :])
            if not isinstance(statement, (ast.Expr, ast.Assign, ast.Import, ast.ImportFrom)):
                break
        raise NotConstantError

    def _version(self) -> VersionText:
        if self._release is None:
            raise NotConstantError
        return VersionText(self._release)

    def _asks_metadata(self, node: ast.AST) -> bool:
        """Whether a node is like `importlib.metadata.version("tensorrt")`."""
        if not (isinstance(node, ast.Call) and node.args and literal(node.args[0]) == "tensorrt"):
            return False
        return bool(_METADATA.fullmatch(self._inference.path(node.func)))

    def _has(self, holder: ast.expr, name: str) -> bool:
        release = numbers_in(self._version())[:2]
        path = self._inference.path(holder)
        owners: set[str | None] = {*self._inference.classes(holder)}
        if path.partition(".")[0] == "tensorrt":
            owners = {path.partition(".")[2]}
        owners = owners or {api.TELLING.get(name) or api.class_suggested_by(last_name(holder))}
        for owner in sorted(owner for owner in owners if owner is not None):
            change = catalog.find(owner, name)
            if change and change.kind is catalog.Kind.REMOVED:
                return release <= change.last
            if (owner, name) in api.FIRST_RELEASE:
                return api.FIRST_RELEASE[owner, name] <= release
        raise NotConstantError


def _stands_in_for_tensorrt(target: Definition) -> bool:
    """Whether a definition is the one for when `import tensorrt` has failed."""
    tree = target.links.tree
    return any(
        isinstance(child, ast.ExceptHandler)
        and any(tree.parent(tree.parent(a)) is parent for a in aliases_under(tree, "tensorrt"))
        for child, parent in tree.ancestors(target.node)
    )


def is_text_ordering(op: ast.cmpop, left: object, right: object) -> bool:
    """Whether a comparison puts the version in alphabetical order."""
    sides = [_dotted(left), _dotted(right)]
    return (
        isinstance(op, (ast.Lt, ast.LtE, ast.Gt, ast.GtE))
        and all(isinstance(side, str) for side in sides)
        and sum(isinstance(side, VersionText) for side in sides) == 1
    )


def _dotted(value: Any) -> Any:
    """Join a version that was split into pieces of text. Leave any other value as it is."""
    if isinstance(value, (list, tuple)) and value and all(isinstance(p, str) for p in value):
        return type(value[0])(".".join(value))
    return value


def probed_name(node: ast.AST) -> str | None:
    """`b`, if the node is `hasattr(a, "b")`."""
    if isinstance(node, ast.Call) and last_name(node.func) == "hasattr" and len(node.args) == 2:
        name = literal(node.args[1])
        return name if isinstance(name, str) else None
    return None
