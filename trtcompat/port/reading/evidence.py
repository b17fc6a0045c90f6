"""Tell an object's class from how it is used, where the module does not show how it is made."""

from __future__ import annotations

import ast
from collections import defaultdict
from typing import Hashable, Iterator

from trtcompat.port.reading import api
from trtcompat.port.reading.flow import Flow
from trtcompat.port.reading.tree import last_name, literal


def gather(flow: Flow) -> dict[Hashable, set[str]]:
    """Map definitions, and places that have none, to the classes that their uses imply."""
    implied: dict[Hashable, set[str]] = defaultdict(set)
    pending = [*_from_members(flow), *_from_arguments(flow)]
    while pending:
        node, owner = pending.pop()
        definitions = flow.definitions(node)
        if not definitions:
            implied[flow.place(node)].add(owner)
        for definition in definitions:
            if owner not in implied[definition]:
                implied[definition].add(owner)
                pending += [(source, owner) for source in flow.sources(definition)]
    return dict(implied)


def _from_members(flow: Flow) -> Iterator[tuple[ast.expr, str]]:
    tree = flow.tree
    attributes = tree.all(ast.Attribute)
    # A wrapper class in this module may have borrowed one of TensorRT's names.
    borrowed = {
        f.name for f in tree.all(ast.FunctionDef) if isinstance(tree.scope(f), ast.ClassDef)
    }
    borrowed |= {
        node.attr
        for node in attributes
        if isinstance(node.ctx, ast.Store) and last_name(node.value) == "self"
    }
    with_name = set().union(*api.TELLING_WITH_NAME.values())
    for node in attributes:
        owner = api.TELLING.get(node.attr)
        if owner is None and node.attr not in with_name:
            continue
        suggested = api.class_suggested_by(last_name(node.value))
        if owner and (node.attr not in borrowed or owner == suggested):
            yield node.value, owner
        elif suggested and node.attr in api.TELLING_WITH_NAME[suggested]:
            yield node.value, suggested


def _from_arguments(flow: Flow) -> Iterator[tuple[ast.expr, str]]:
    for call in flow.calls_named("execute", "execute_async", "enqueue"):
        if isinstance(call.func, ast.Attribute) and _passes_bindings(call, call.func.value):
            yield call.func.value, api.CONTEXT
    for call in flow.calls_named("build_engine", "build_serialized_network"):
        arguments = [*call.args, *(keyword.value for keyword in call.keywords)]
        suggested = [api.class_suggested_by(last_name(argument)) for argument in arguments]
        if isinstance(call.func, ast.Attribute) and suggested == [api.NETWORK, api.CONFIG]:
            builder = call.func.value
            if api.class_suggested_by(last_name(builder)) == api.BUILDER:
                yield from zip((builder, *arguments), (api.BUILDER, api.NETWORK, api.CONFIG))


def _passes_bindings(call: ast.Call, receiver: ast.expr) -> bool:
    keywords = {keyword.arg for keyword in call.keywords}
    if "stream_handle" in keywords or {"batch_size", "bindings"} <= keywords:
        return True
    second = call.args[1] if len(call.args) > 1 else None
    is_addresses = isinstance(second, ast.List) and isinstance(literal(call.args[0]), int)
    named = "bindings" in keywords or "binding" in last_name(second) or is_addresses
    return named and api.class_suggested_by(last_name(receiver)) == api.CONTEXT
