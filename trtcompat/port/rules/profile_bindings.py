"""Binding indices for a second optimization profile, which only the shim can keep."""

from __future__ import annotations

import ast
from typing import Iterator

from trtcompat.port.findings import Finding, Remedy, Rule
from trtcompat.port.reading import api
from trtcompat.port.reading.module import Module
from trtcompat.port.reading.situation import Fact
from trtcompat.port.reading.tree import FUNCTIONS, last_name, literal, start
from trtcompat.port.rules._bindings import is_per_profile
from trtcompat.port.writing import syntax

rule = Rule("TRT202", "profile-bindings", "Binding indices with several optimization profiles")

_DIVISIONS = (ast.Div, ast.FloorDiv)
_LOOPS = (ast.For, ast.While, ast.ListComp)
_ROUNDINGS = ("int", "round")
_MESSAGE = "Each optimization profile had its own run of binding indices before TensorRT 10"
_HELP = (
    "Use `set_tensor_address` and `execute_async_v3`, which need no offsets and no padding. "
    "`execute_v2` may still read the active profile's run."
)


@rule.tells
def tell(module: Module) -> None:
    if module.flow.calls_named("add_optimization_profile"):
        module.facts.tell(Fact.ADDS_PROFILE, module.file_name)
    if any(not module.is_guarded(node) for node in (*_additions(module), *_selections(module))):
        module.facts.tell(Fact.SEVERAL_PROFILES, module.file_name)


@rule.inspects
def inspect(module: Module) -> Iterator[Finding]:
    if not module.addresses_by_position:
        return
    signs = [_additions, _selections, _suffixes, _counts]
    # Where the script picks profile 0 and no other, each offset is 0.
    if not _profiles_chosen(module) or module.facts[Fact.SEVERAL_PROFILES]:
        signs.append(_offsets)
    places = [node for sign in signs for node in sign(module) if not module.is_guarded(node)]
    for node in places:
        yield rule.found(node, _MESSAGE, _HELP, Remedy.SHIM, holds_file=True)
    if not places and module.facts[Fact.SEVERAL_PROFILES]:
        message = f"{_MESSAGE}, and {module.facts[Fact.SEVERAL_PROFILES]} has several"
        running = (u.node for u in module.live_uses if u.change.owner in (api.ENGINE, api.CONTEXT))
        yield rule.found(next(running), message, _HELP, Remedy.SHIM, holds_file=True)


@rule.inspects
def blocking_calls(module: Module) -> Iterator[Finding]:
    """`execute_v2` outlived the indices, but no one list is sure to suit every release."""
    if not module.addresses_by_position and any(_selections(module)):
        for call in module.calls_of("IExecutionContext.execute_v2"):
            message = "`execute_v2` is given a list of addresses, and the profile may not be 0"
            yield rule.found(call.func, message, _HELP, Remedy.REVIEW)


def _additions(module: Module) -> Iterator[ast.expr]:
    """The calls that give a config a second profile."""
    configs = set()
    for call in sorted(module.flow.calls_named("add_optimization_profile"), key=start):
        config = module.flow.place(call.func)
        if config in configs or _repeats(module, call):
            yield call.func
        configs.add(config)


def _repeats(module: Module, call: ast.Call) -> bool:
    """Whether a call may run twice on one config: in a loop, or in a function that is reused."""
    for _, around in module.tree.ancestors(call):
        if isinstance(around, ast.Module):
            break
        # What makes a config each time round builds several engines instead.
        if "create_builder_config" in map(last_name, ast.walk(around)):
            break
        if isinstance(around, _LOOPS):
            return True
        if isinstance(around, FUNCTIONS):
            callers = module.flow.calls_named(around.name)
            loops = (node for caller in callers for _, node in module.tree.ancestors(caller))
            return len(callers) > 1 or any(isinstance(node, _LOOPS) for node in loops)
    return False


def _profiles_chosen(module: Module) -> list[ast.expr]:
    calls = module.flow.calls_named("set_optimization_profile_async")
    chosen = [syntax.argument(call, 0, "profile_index") for call in calls]
    setters = module.uses_of("IExecutionContext.active_optimization_profile")
    chosen += [module.flow.assigned(use.node) for use in setters]
    return list(filter(None, chosen))


def _selections(module: Module) -> Iterator[ast.expr]:
    """The profile numbers, other than 0, that a context is switched to."""
    for profile in _profiles_chosen(module):
        if module.constants.get(profile) == 0:
            continue
        # A default of 0 may be overridden, but not for an engine that was built with one profile.
        seems_first = all(module.constants.get(o) == 0 for o in module.flow.origins(profile))
        if not (seems_first and module.facts[Fact.ADDS_PROFILE]):
            yield profile


def _suffixes(module: Module) -> Iterator[ast.AST]:
    """The strings that spell a binding name such as `x [profile 1]`."""
    for node in module.tree.all(ast.Constant) if " [profile " in module.text.code else ():
        parent = module.tree.parent(node)
        if " [profile " in str(literal(node)) and not isinstance(parent, ast.Expr):
            yield parent if isinstance(parent, ast.JoinedStr) else node


def _counts(module: Module) -> Iterator[ast.expr]:
    """Divisions into runs that `port` cannot cancel."""
    totals = {use.node for use in module.uses_of("ICudaEngine.num_bindings")}
    for node in module.tree.all(ast.BinOp):
        if is_per_profile(module, node):
            if node.left not in totals:
                yield node
        elif isinstance(node.op, _DIVISIONS) and totals & set(module.flow.origins(node.left)):
            yield node


def _offsets(module: Module) -> Iterator[ast.expr]:
    """Indices that are worked out from the length of a run, or from the active profile."""
    if "optimization_profile" not in module.text.code:
        return
    for node in module.tree.all(ast.BinOp):
        operands = (node.left, node.right)
        if isinstance(node.op, (ast.Add, ast.Mult)):
            # `[0] * per_profile` is the list for the first profile, and no offset.
            is_list = any(isinstance(operand, ast.List) for operand in operands)
            if not is_list and any(_is_step(module, operand) for operand in operands):
                yield node
    for call in module.flow.calls_named("range"):
        if len(call.args) > 1 and any(_is_step(module, a) for a in call.args[::2]):
            yield call


def _is_step(module: Module, value: ast.expr) -> bool:
    """Whether a value is the number of bindings in a run, or that of the active profile."""
    origins = module.flow.origins(value)
    rounded = [o for o in origins if isinstance(o, ast.Call) and last_name(o.func) in _ROUNDINGS]
    origins += [inner for call in rounded for a in call.args for inner in module.flow.origins(a)]
    return any(
        is_per_profile(module, origin)
        if isinstance(origin, ast.BinOp)
        else last_name(origin) == "active_optimization_profile"
        for origin in origins
    )
