"""What a module hands to the functions and classes of the other modules of its project."""

from __future__ import annotations

import ast
import builtins
from typing import Iterator, NamedTuple

from trtcompat.port.reading.inference import Inference, Parameter
from trtcompat.port.reading.kinds import (
    INDEX,
    NAME,
    NOTHING,
    UNKNOWN,
    Kinds,
    Own,
    has_objects,
    items,
)
from trtcompat.port.reading.links import Definition
from trtcompat.port.reading.tree import FUNCTIONS, last_name

_EVERYDAY = frozenset(
    name for holder in (builtins, list, dict, str) for name in dir(holder) if name[0] != "_"
) - {"update", "get", "copy", "compile", "eval"}


class Passed(NamedTuple):
    parameter: Parameter
    kinds: Kinds
    #: The other module cannot tell as much by itself, and so has to be read again.
    is_news: bool


def far_calls(types: Inference) -> Iterator[tuple[ast.Call, Definition]]:
    """Each call of a function in another module of the project, with that function."""
    links = types.links
    for call in types.tree.all(ast.Call) if links.imports_project else ():
        if (call.args or call.keywords) and may_leave(types, call.func):
            yield from ((call, found) for found in types.callees(call) if found.links is not links)


def may_leave(types: Inference, function: ast.expr) -> bool:
    """A quick test that calls of builtins, of their methods and of other libraries fail."""
    root = function
    while isinstance(root, ast.Attribute):
        root = root.value
    definitions = types.flow.definitions(root)
    aliases = [definition for definition in definitions if isinstance(definition, ast.alias)]
    if aliases:
        return any(map(types.links.source_of, aliases))
    return last_name(function) not in _EVERYDAY


def passed_on(types: Inference) -> Iterator[Passed]:
    for call, (links, function) in far_calls(types):
        assert isinstance(function, FUNCTIONS)
        callee = Inference.of(links)
        for parameter, value in _bound(types, call, function, links.flow.is_bound(function)):
            given, assumed = types.kinds(value), callee.of_definition(parameter)
            if _is_tensorrts(given) or _is_tensorrts(assumed):
                # It doubts its own evidence where a wrapper has TensorRT's names too.
                known = NOTHING if types.borrowed.elsewhere else assumed
                is_news = bool(given - known - UNKNOWN - INDEX - NAME)
                yield Passed(Parameter(links.name_of(function), parameter.arg), given, is_news)


def _is_tensorrts(kinds: Kinds) -> bool:
    return has_objects(kinds) or has_objects(items(kinds))


def _bound(
    types: Inference,
    call: ast.Call,
    function: ast.FunctionDef | ast.AsyncFunctionDef,
    is_method: bool,
) -> Iterator[tuple[ast.arg, ast.expr]]:
    positional = [*function.args.posonlyargs, *function.args.args]
    skipped = is_method and not _passes_self(types, call, function)
    for parameter, value in zip(positional[skipped:], call.args):
        if isinstance(value, ast.Starred):
            break
        yield parameter, value
    by_name = {parameter.arg: parameter for parameter in (*positional, *function.args.kwonlyargs)}
    yield from (
        (by_name[given.arg], given.value) for given in call.keywords if given.arg in by_name
    )


def _passes_self(
    types: Inference, call: ast.Call, function: ast.FunctionDef | ast.AsyncFunctionDef
) -> bool:
    """Whether a method is called through its class, as in `Base.__init__(self, engine)`."""
    if not isinstance(call.func, ast.Attribute) or call.func.attr != function.name:
        return False
    holders = types.kinds(call.func.value)
    on_class = any(isinstance(kind, Own) and kind.name and not kind.is_instance for kind in holders)
    return on_class and "classmethod" not in map(last_name, function.decorator_list)
