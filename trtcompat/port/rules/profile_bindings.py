"""Binding indices for a second optimization profile, which only the shim can keep."""

from __future__ import annotations

import ast
from typing import Iterator

from trtcompat.port.findings import Finding, Remedy, Rule
from trtcompat.port.reading.module import Module
from trtcompat.port.reading.tree import last_name, literal, start
from trtcompat.port.rules._bindings import is_per_profile
from trtcompat.port.writing import syntax

rule = Rule("TRT202", "profile-bindings", "Binding indices with several optimization profiles")

_MESSAGE = "Each optimization profile had its own run of binding indices before TensorRT 10"
_HELP = "Address tensors by name, and drop the offsets and the padding for other profiles."


@rule.inspects
def inspect(module: Module) -> Iterator[Finding]:
    if not module.addresses_by_position:
        return
    for node in (*_additions(module), *_selections(module), *_suffixes(module), *_counts(module)):
        if not module.is_guarded(node):
            yield rule.found(node, _MESSAGE, _HELP, Remedy.SHIM, holds_file=True)


def _additions(module: Module) -> Iterator[ast.expr]:
    """The calls that give a config a second profile."""
    configs = set()
    for call in sorted(module.flow.calls_named("add_optimization_profile"), key=start):
        config = module.flow.place(call.func)
        around = (parent for _, parent in module.tree.ancestors(call))
        loop = next((node for node in around if isinstance(node, (ast.For, ast.While))), None)
        # A loop that makes a config each time round builds several engines instead.
        repeats = loop and "create_builder_config" not in map(last_name, ast.walk(loop))
        if config in configs or repeats:
            yield call.func
        configs.add(config)


def _selections(module: Module) -> Iterator[ast.expr]:
    """The profile numbers, other than 0, that a context is switched to."""
    calls = module.flow.calls_named("set_optimization_profile_async")
    chosen = [syntax.argument(call, 0, "profile_index") for call in calls]
    setters = module.uses_of("IExecutionContext.active_optimization_profile")
    chosen += [module.flow.assigned(use.node) for use in setters]
    for profile in filter(None, chosen):
        if module.constants.get(profile) != 0:
            yield profile


def _suffixes(module: Module) -> Iterator[ast.AST]:
    """The strings that spell a binding name such as `x [profile 1]`."""
    for node in module.tree.all(ast.Constant) if " [profile " in module.text.code else ():
        parent = module.tree.parent(node)
        if " [profile " in str(literal(node)) and not isinstance(parent, ast.Expr):
            yield parent if isinstance(parent, ast.JoinedStr) else node


def _counts(module: Module) -> Iterator[ast.expr]:
    """Offsets of a profile's run, and divisions that `port` cannot cancel."""
    totals = {use.node for use in module.uses_of("ICudaEngine.num_bindings")}
    operations = module.tree.all(ast.BinOp)
    divisions = [node for node in operations if is_per_profile(module, node)]
    yield from (node for node in divisions if node.left not in totals)
    for node in operations if divisions else ():
        factors = (node.left, node.right)
        is_list = any(isinstance(factor, ast.List) for factor in factors)
        origins = (origin for factor in factors for origin in module.flow.origins(factor))
        if isinstance(node.op, ast.Mult) and not is_list and any(o in divisions for o in origins):
            yield node
