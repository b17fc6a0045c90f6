"""Find the code that a script already keeps away from the target version."""

from __future__ import annotations

import ast
from typing import Iterator, Sequence

from trtcompat.port.reading import api
from trtcompat.port.reading.constants import Constants, probed_name
from trtcompat.port.reading.inference import Inference
from trtcompat.port.reading.tree import FUNCTIONS, Tree, end, last_name, start

_EXITS = (ast.Return, ast.Continue, ast.Break)


class Guards:
    def __init__(self, inference: Inference, releases: Sequence[str], *, as_meant: bool) -> None:
        """A branch is out of reach only if it is so on each of the releases."""
        self._tree = inference.tree
        self._flow = inference.flow
        self._releases = [Constants(inference, r, as_meant=as_meant) for r in releases]
        self._without_tensorrt = Constants(inference, None, as_meant=as_meant)
        self._asks_anything = bool(releases)
        self._exits: dict[ast.AST, list[ast.If]] = {}
        for node in self._tree.all(ast.If):
            if isinstance(node.body[-1], _EXITS):
                self._exits.setdefault(self._tree.block(node)[0], []).append(node)
        self._settled: dict[ast.AST, bool] = {}

    def is_unreachable(self, node: ast.AST) -> bool:
        """Whether version tests or feature tests keep the target from running the node."""
        if not self._asks_anything:
            return False
        for test, taken in conditions(self._tree, node):
            if self._outcome(test) is (not taken) and not self.refuses(self._tree.parent(test)):
                return True
        for child, parent in self._tree.ancestors(node):
            block = self._tree.block(child)
            exits = self._exits.get(block[0], ()) if block else ()
            if any(end(e) < start(child) and self._outcome(e.test) is True for e in exits):
                return True
            if isinstance(parent, FUNCTIONS) and self._is_never_called(parent):
                return True
        return False

    def refuses(self, node: ast.AST) -> bool:
        """Whether an `if` or an `assert` stops the script for running on the target."""
        if isinstance(node, ast.Assert):
            return self._outcome(node.test) is False
        if not isinstance(node, ast.If) or self._outcome(node.test) is None:
            return False
        arm = node.body if self._outcome(node.test) else node.orelse
        called = getattr(getattr(arm[-1], "value", None), "func", None) if arm else None
        return bool(arm) and (isinstance(arm[-1], ast.Raise) or last_name(called) == "exit")

    def _is_never_called(self, function: ast.FunctionDef | ast.AsyncFunctionDef) -> bool:
        """Whether a private function is mentioned only in code that is out of reach."""
        if not function.name.startswith("_") or function.name.endswith("__"):
            return False
        if function not in self._settled:
            self._settled[function] = False
            calls = self._flow.calls_named(function.name)
            self._settled[function] = bool(calls) and all(map(self.is_unreachable, calls))
        return self._settled[function]

    def _outcome(self, test: ast.expr) -> bool | None:
        """The test's value on the target. One that is constant for other reasons has none."""
        if not self._asks_anything:
            return None
        first, *others = (constants.get(test) for constants in self._releases)
        settled = isinstance(first, bool) and all(first is other for other in others)
        # `DEBUG = False` is one edit away from True, so the code behind it has to be ported.
        return first if settled and self._without_tensorrt.get(test) is None else None


def conditions(tree: Tree, node: ast.AST) -> Iterator[tuple[ast.expr, bool]]:
    """Yield the tests on the way to a node, each with the outcome that leads there."""
    for child, parent in tree.ancestors(node):
        if isinstance(parent, (ast.If, ast.IfExp)) and child is not parent.test:
            yield parent.test, child is parent.body or tree.block(child) is parent.body
        elif isinstance(parent, ast.BoolOp):
            for earlier in parent.values:
                if earlier is child:
                    break
                yield earlier, isinstance(parent.op, ast.And)


def is_for_type_checking(tree: Tree, node: ast.AST) -> bool:
    return any(taken and last_name(t) == "TYPE_CHECKING" for t, taken in conditions(tree, node))


def is_probed(tree: Tree, node: ast.AST, name: str) -> bool:
    """Whether a node runs only after `hasattr` has found `name`."""
    return any(taken and probed_name(test) == name for test, taken in conditions(tree, node))


def has_default(node: ast.AST) -> bool:
    """Whether a node is `getattr(a, "b", default)`."""
    return isinstance(node, ast.Call) and last_name(node.func) == "getattr" and len(node.args) > 2


def fallbacks(tree: Tree, node: ast.AST, error: str) -> Iterator[list[ast.stmt]]:
    """Yield the blocks that a `try` offers as an alternative to the node, on `error`.

    A handler that catches everything counts only if the `try` holds a single statement, and one
    that only reports the failure is no alternative.
    """
    for child, parent in tree.ancestors(node):
        if isinstance(parent, FUNCTIONS):
            return
        if not isinstance(parent, ast.Try):
            continue
        handlers = [handler for handler in parent.handlers if _recovers(handler, error, parent)]
        if tree.block(child) is parent.body:
            yield from (handler.body for handler in handlers)
        elif isinstance(child, ast.ExceptHandler) and (
            error in _caught(child) or _mentions_new_name(parent)
        ):
            yield parent.body


def _mentions_new_name(attempt: ast.Try) -> bool:
    return any(last_name(node) in api.NEW_NAMES for node in ast.walk(attempt.body[0]))


def _recovers(handler: ast.ExceptHandler, error: str, attempt: ast.Try) -> bool:
    caught = _caught(handler)
    named = error in caught or (len(attempt.body) == 1 and caught <= {"Exception"})
    work = (ast.Assign, ast.Return, ast.Import, ast.ImportFrom, ast.For, ast.Call)
    does_work = any(
        isinstance(node, work) and not _only_reports(node)
        for statement in handler.body
        for node in (statement, getattr(statement, "value", None))
    )
    skips = error in caught and len(attempt.body) == 1 and isinstance(handler.body[0], ast.Pass)
    return named and (does_work or skips) and not isinstance(handler.body[-1], ast.Raise)


def _only_reports(node: ast.AST | None) -> bool:
    if isinstance(node, (ast.Return, ast.Assign)):
        return node.value is None or isinstance(node.value, ast.Constant)
    reporters = ("print", "exit", "warn", "warning", "error", "exception", "info", "print_exc")
    return isinstance(node, ast.Call) and last_name(node.func) in reporters


def _caught(handler: ast.ExceptHandler) -> set[str]:
    if isinstance(handler.type, ast.Tuple):
        return set(map(last_name, handler.type.elts))
    return {last_name(handler.type)} if handler.type else set()
