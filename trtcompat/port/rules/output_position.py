"""Outputs picked by position. TensorRT 8 listed them as computed, and 10 lists them as declared."""

from __future__ import annotations

import ast
import re
from typing import Iterator

from trtcompat import catalog
from trtcompat.port.findings import Finding, Remedy, Rule
from trtcompat.port.reading import api
from trtcompat.port.reading.module import Module
from trtcompat.port.reading.tree import last_name, literal, start
from trtcompat.port.rules._bindings import KEYWORDS
from trtcompat.port.writing import syntax

rule = Rule("TRT203", "output-position", "An output that is picked by its position")

_MESSAGE = "An output is picked by position, and TensorRT 10 may list outputs in another order"
_HELP = "With a single output this is safe. Otherwise look each one up by name."
_OUTPUTS = re.compile(r"(?i)(outputs|_outs)$")
_EXECUTES = ("execute_v2", "execute_async_v2", "execute", "execute_async")
_GETTERS = (
    *(
        f"{owner}.{name}"
        for owner, names in catalog.BY_NAME.items()
        for name in names
        if name[0] == "g"
    ),
    "ICudaEngine.get_binding_name",
)


@rule.inspects
def inspect(module: Module) -> Iterator[Finding]:
    """Report the first place in each function, since the rest share its cure."""
    if not module.addresses_by_position:
        return
    first: dict[ast.AST, ast.expr] = {}
    for node in sorted((*_indices(module), *_lists(module), *_picks(module)), key=start):
        if not module.is_guarded(node):
            first.setdefault(module.tree.scope(node), node)
    yield from (rule.found(node, _MESSAGE, _HELP, Remedy.REVIEW) for node in first.values())


def _is_past_first(module: Module, index: ast.expr) -> bool:
    """Whether an index is a constant other than 0."""
    if isinstance(index, ast.UnaryOp):
        return _is_past_first(module, index.operand)
    value = module.constants.get(index)
    return isinstance(value, int) and value > 0


def _indices(module: Module) -> Iterator[ast.expr]:
    for call in module.calls_of(*_GETTERS):
        index = syntax.argument(call, 0, *KEYWORDS)
        if index and _is_past_first(module, index):
            yield index


def _lists(module: Module) -> Iterator[ast.expr]:
    """Addresses written out for more than one input and one output."""
    for name in _EXECUTES:
        for call in module.calls_of(f"{api.CONTEXT}.{name}"):
            bindings = syntax.argument(call, 0 if name.endswith("v2") else 1, "bindings")
            for origin in module.flow.origins(bindings) if bindings else ():
                if isinstance(origin, (ast.List, ast.Tuple)) and len(origin.elts) > 2:
                    yield origin


def _picks(module: Module) -> Iterator[ast.expr]:
    """`engine[2]`, `outputs[1]` and `boxes, scores = outputs`."""
    for node in module.tree.all(ast.Subscript):
        if isinstance(literal(node.slice), int) and _is_past_first(module, node.slice):
            listed = not isinstance(node.value, ast.Subscript) and _OUTPUTS.search(
                last_name(node.value)
            )
            if listed or node in module.engine_subscripts:
                yield node
    for statement in module.tree.all(ast.Assign):
        target, value = statement.targets[0], statement.value
        if isinstance(target, (ast.Tuple, ast.List)) and len(target.elts) > 1:
            if isinstance(value, ast.ListComp):
                value = value.generators[0].iter
            runs = isinstance(value, ast.Call) and _lists_outputs(module, value)
            if runs or (not isinstance(value, ast.Subscript) and _OUTPUTS.search(last_name(value))):
                yield target


def _lists_outputs(module: Module, call: ast.Call) -> bool:
    """Whether a call is of a function that runs the engine and returns a list that it built."""
    if last_name(call.func).startswith("do_inference"):
        return True
    tree, flow = module.tree, module.flow
    executes = module.calls_of(*(f"{api.CONTEXT}.{name}" for name in _EXECUTES))
    runners = set(map(tree.scope, executes)).intersection(flow.definitions(call.func))
    return bool(runners) and any(
        isinstance(origin, ast.ListComp) or (isinstance(origin, ast.List) and not origin.elts)
        for node in tree.all(ast.Return)
        if node.value and tree.scope(node) in runners
        for origin in flow.origins(node.value)
    )
