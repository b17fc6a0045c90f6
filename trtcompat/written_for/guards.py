"""The parts of a file that run only on some versions of TensorRT, by the file's own tests."""

from __future__ import annotations

import ast
import re
from typing import Iterable, Iterator

from trtcompat import catalog
from trtcompat.catalog import releases

NAMED_TENSORS = re.compile(r"num_io_tensors|execute_async_v3|set_input_shape|[gs]et_tensor_\w+")

_ABOUT_VERSIONS = re.compile(r"version|major|legacy|hasattr|(trt|tensorrt)\D{0,8}\d", re.IGNORECASE)
_ABOUT_TENSORRT = re.compile(r"trt|tensorrt", re.IGNORECASE)
_CATCH_A_MISSING_NAME = {"AttributeError", "ImportError", "ModuleNotFoundError"}
_LEAVE = (ast.Return, ast.Continue, ast.Break)


def last_name(node: ast.AST | None) -> str:
    """`c` for `a.b.c`. Empty for anything but a name or an attribute."""
    if isinstance(node, ast.Attribute):
        return node.attr
    return node.id if isinstance(node, ast.Name) else ""


def probed_name(call: ast.Call) -> str:
    """The name in `hasattr(a, "name")` or `getattr(a, "name")`."""
    name = call.args[1] if len(call.args) > 1 else None
    return name.value if isinstance(name, ast.Constant) and isinstance(name.value, str) else ""


class Guards:
    """`node in guards` if a version test, a probe or a `try` decides whether the node runs."""

    def __init__(self, nodes: list[ast.AST]) -> None:
        self._guarded: set[ast.AST] = set()
        #: Variables and functions that hold a version test, such as `NEW = hasattr(...)`.
        self._flags: set[str] = set()
        #: The newest major version that a comparison names.
        self.tests_for = max(map(_compared_with, nodes), default=0)
        #: The newest that removed a name which is probed for. The probe may be for its arrival.
        self.probes_for = max(map(_removal_probed_for, nodes), default=0)
        for node in nodes:
            if isinstance(node, ast.Assign) and self._is_version_test(node.value):
                self._flags.update(map(last_name, node.targets))
            elif isinstance(node, ast.FunctionDef):
                ending = node.body[-1]
                if isinstance(ending, ast.Return) and self._is_version_test(ending):
                    self._flags.add(node.name)
        self._flags.discard("")
        for node in nodes:
            self._guard(self._guarded_by(node))

    def __contains__(self, node: ast.AST) -> bool:
        return node in self._guarded

    def _guard(self, parts: Iterable[ast.AST]) -> None:
        for part in parts:
            if part not in self._guarded:
                self._guarded.update(ast.walk(part))

    def _is_version_test(self, test: ast.AST) -> bool:
        names = set(map(last_name, ast.walk(test)))
        return bool(names & self._flags or any(map(_ABOUT_VERSIONS.search, names)))

    def _guarded_by(self, node: ast.AST) -> Iterator[ast.AST]:
        if isinstance(node, ast.If) and (self._is_version_test(node.test) or _picks_an_api(node)):
            yield from (*node.body, *node.orelse)
        elif isinstance(node, ast.IfExp) and self._is_version_test(node.test):
            yield from (node.body, node.orelse)
        elif isinstance(node, ast.BoolOp) and self._is_version_test(node.values[0]):
            yield from node.values[1:]
        elif isinstance(node, ast.Try) and _offers_an_alternative(node):
            yield from (*node.body, *node.handlers, *node.orelse)
        body = getattr(node, "body", None)
        for index, item in enumerate(body if isinstance(body, list) else ()):
            leaves = isinstance(item, ast.If) and isinstance(item.body[-1], _LEAVE)
            if leaves and self._is_version_test(item.test):
                yield from (body or [])[index + 1 :]


def _picks_an_api(choice: ast.If) -> bool:
    """Whether just one of two branches uses named tensors. Its flag may come from another file."""
    branches = (ast.Module(branch, []) for branch in (choice.body, choice.orelse))
    uses = (any(NAMED_TENSORS.fullmatch(last_name(n)) for n in ast.walk(b)) for b in branches)
    return bool(choice.orelse) and sum(uses) == 1


def _offers_an_alternative(attempt: ast.Try) -> bool:
    return any(
        _caught(handler) & _CATCH_A_MISSING_NAME
        or (len(attempt.body) == 1 and _caught(handler) <= {"Exception"})
        for handler in attempt.handlers
        if not isinstance(handler.body[-1], ast.Raise)
    )


def _caught(handler: ast.ExceptHandler) -> set[str]:
    return set(map(last_name, ast.walk(handler.type))) - {""} if handler.type else set()


def _compared_with(node: ast.AST) -> int:
    parts = list(ast.walk(node)) if isinstance(node, ast.Compare) else []
    names = " ".join(map(last_name, parts))
    if not (_ABOUT_TENSORRT.search(names) and _ABOUT_VERSIONS.search(names)):
        return 0
    texts = (str(part.value) for part in parts if isinstance(part, ast.Constant))
    majors = (re.match(r"\d\d?(?!\d)", text) for text in texts)
    numbers = (int(major[0]) for major in majors if major)
    # In a tuple such as (8, 10), only the first number is a major version.
    return next((number for number in numbers if number in releases.MAJORS), 0)


def _removal_probed_for(node: ast.AST) -> int:
    if not (isinstance(node, ast.Call) and last_name(node.func) == "hasattr"):
        return 0
    return min((change.gone_in for change in catalog.named(probed_name(node))), default=0)
