"""Binding indices for a second optimization profile, which only the shim can keep."""

from __future__ import annotations

import ast
from typing import Iterator

from trtcompat.port.findings import Finding, Remedy, Rule
from trtcompat.port.reading.module import Module
from trtcompat.port.reading.tree import literal
from trtcompat.port.rules._bindings import is_per_profile
from trtcompat.port.writing import syntax

rule = Rule("TRT202", "profile-bindings", "Binding indices with several optimization profiles")

_MESSAGE = "Each optimization profile had its own run of binding indices before TensorRT 10"
_HELP = "Address tensors by name, and drop the offsets and the padding for other profiles."


@rule.inspects
def inspect(module: Module) -> Iterator[Finding]:
    if not module.addresses_by_position:
        return
    for node in (*_selections(module), *_suffixes(module), *_counts(module)):
        if not module.is_guarded(node):
            yield rule.found(node, _MESSAGE, _HELP, Remedy.SHIM, holds_file=True)


def _selections(module: Module) -> Iterator[ast.expr]:
    """The profile numbers, other than 0, that a context is switched to."""
    calls = module.flow.calls_named("set_optimization_profile_async")
    chosen = [syntax.argument(call, 0, "profile_index") for call in calls]
    setters = module.uses_of("IExecutionContext.active_optimization_profile")
    chosen += [module.flow.assigned(use.node) for use in setters]
    for profile in filter(None, chosen):
        if any(module.constants.get(origin) != 0 for origin in module.flow.origins(profile)):
            yield profile


def _suffixes(module: Module) -> Iterator[ast.AST]:
    """The strings that spell a binding name such as `x [profile 1]`."""
    for node in module.tree.all(ast.Constant) if " [profile " in module.text.code else ():
        parent = module.tree.parent(node)
        if " [profile " in str(literal(node)) and not isinstance(parent, ast.Expr):
            yield parent if isinstance(parent, ast.JoinedStr) else node


def _counts(module: Module) -> Iterator[ast.expr]:
    """Divisions by the number of profiles that `port` cannot cancel against `num_bindings`."""
    totals = {use.node for use in module.uses_of("ICudaEngine.num_bindings")}
    for node in module.tree.all(ast.BinOp):
        if is_per_profile(module, node) and node.left not in totals:
            yield node
