"""Tell an object's class from how it is used, where the module does not show how it is made."""

from __future__ import annotations

import ast
from collections import defaultdict
from typing import AbstractSet, Hashable, Iterator

from trtcompat.port.reading import api
from trtcompat.port.reading.flow import Flow
from trtcompat.port.reading.tree import arguments_of, last_name, literal


class Borrowed:
    """TensorRT's member names that the project's own classes have too, and that prove nothing."""

    def __init__(self, flow: Flow, elsewhere: AbstractSet[str]) -> None:
        self._flow, self._tree = flow, flow.tree
        self.elsewhere = elsewhere
        methods = flow.tree.all(ast.FunctionDef)
        self._names = {f.name for f in methods if isinstance(flow.tree.scope(f), ast.ClassDef)}
        self._names |= elsewhere | {
            node.attr
            for node in flow.tree.all(ast.Attribute)
            if isinstance(node.ctx, ast.Store) and last_name(node.value) == "self"
        }

    def casts_doubt(self, name: str, holder: ast.expr) -> bool:
        """Whether the holder may be such a class. A wrapper's own `engine` is what it wraps."""
        if name not in self._names:
            return False
        around = (p for _, p in self._tree.ancestors(holder) if isinstance(p, ast.ClassDef))
        in_wrapper = any(self._flow.members(wrapper, name) for wrapper in around)
        return not (in_wrapper and api.class_suggested_by(last_name(holder)))


def gather(flow: Flow, borrowed: Borrowed) -> dict[Hashable, set[str]]:
    """Map definitions, and places that have none, to the classes that their uses imply."""
    implied: dict[Hashable, set[str]] = defaultdict(set)
    pending = [*_from_members(flow, borrowed), *_from_arguments(flow)]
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


def _from_members(flow: Flow, borrowed: Borrowed) -> Iterator[tuple[ast.expr, str]]:
    for node in flow.tree.all(ast.Attribute):
        owner = api.TELLING.get(node.attr)
        if owner is None and node.attr not in api.NEED_A_NAME:
            continue
        if borrowed.casts_doubt(node.attr, node.value):
            continue
        suggested = api.class_suggested_by(last_name(node.value))
        if owner:
            yield node.value, owner
        elif suggested and node.attr in api.TELLING_WITH_NAME[suggested]:
            yield node.value, suggested


def _from_arguments(flow: Flow) -> Iterator[tuple[ast.expr, str]]:
    for call in flow.calls_named("get_input", "get_output"):
        yield call, api.TENSOR
    for node in flow.tree.all(ast.Attribute):
        if node.attr == "precision" and last_name(node.value).lower().endswith("layer"):
            given = getattr(flow.assigned(node), "value", None)
            if last_name(given) in ("trt", "tensorrt", "DataType"):
                yield node.value, api.LAYER
    for call in flow.calls_named("get_binding_index"):
        yield from ((name, api.NAME) for name in call.args)
    for call in flow.calls_named("get_binding_name"):
        yield from ((index, api.INDEX) for index in call.args)
    for call in flow.calls_named("execute", "execute_async", "enqueue"):
        if isinstance(call.func, ast.Attribute) and _passes_bindings(call, call.func.value):
            yield call.func.value, api.CONTEXT
    for call in flow.calls_named("build_engine", "build_serialized_network"):
        arguments = arguments_of(call)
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
