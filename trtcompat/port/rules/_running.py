"""What the rules about output order and int32 share: where engines run, and who keeps what."""

from __future__ import annotations

import ast
from typing import Iterator

from trtcompat.port.findings import Finding, Remedy, Rule
from trtcompat.port.reading import api
from trtcompat.port.reading.module import Module
from trtcompat.port.reading.situation import Fact
from trtcompat.port.reading.tree import last_name, start
from trtcompat.port.rules.execute import EXECUTE_ASYNC

EXECUTES = ("execute_v2", "execute_async_v2", "execute", "execute_async")


def executes(module: Module) -> Iterator[ast.Call]:
    """The calls that take a list of addresses."""
    return module.calls_of(*(f"{api.CONTEXT}.{name}" for name in EXECUTES))


def runs(module: Module) -> list[ast.Call]:
    """The calls with which a module runs engines as it did before TensorRT 10, first to last."""
    found = list(executes(module)) if module.addresses_by_position else []
    # Code with a branch for old versions has been run on both sides of 10.
    if module.predates_10 or (module.predates_10 is None and not _has_old_branch(module)):
        by_name = module.flow.calls_named("execute_async_v3")
        found += [c for c in by_name if not module.is_guarded(c) and not _is_ported(module, c)]
    return sorted(found, key=start)


def expects_old_engines(module: Module) -> bool:
    return module.addresses_by_position or bool(runs(module))


def doubt(rule: Rule, module: Module, node: ast.AST, message: str, help: str) -> Finding:
    """A finding for what only the model could settle."""
    finding = rule.found(node, message, help, Remedy.REVIEW)
    finding.is_kept_by_shim = True
    if module.predates_10:
        finding.is_marked = True
        finding.help += f" `port` could not check: {module.situation.models.unknown}."
    else:
        finding.needs_version = True
        finding.help += f" {module.written_for.question}"
    return finding


def unkept(rule: Rule, module: Module, reason: str) -> Iterator[Finding]:
    """A model does change, and no build of the project can see to it."""
    places = [*runs(module), *(use.node for use in module.live_uses)]
    trtexec = module.situation.trtexec_user
    if not reason or not places or (not trtexec and module.facts[Fact.KEEPS_MODELS]):
        return
    node = getattr(places[0], "func", places[0])
    if module.predates_10:
        where = f"with trtexec in {trtexec}" if trtexec else "elsewhere"
        help = f"The plan is built {where}, so only the shim can keep that."
        finding = rule.found(node, reason, help, Remedy.SHIM, holds_file=True)
        finding.binding_orders = module.situation.models.old_orders
    else:
        finding = rule.asks_version(module, node, reason)
    yield finding


def _has_old_branch(module: Module) -> bool:
    return any(module.is_guarded(use.node) for use in module.uses)


def _is_ported(module: Module, call: ast.Call) -> bool:
    """Whether `port` wrote a call, and so has said already what there was to say about it."""
    statement = module.tree.statement(call)
    block = module.tree.block(statement)
    loop = block[block.index(statement) - 1]
    pairs = loop.iter if isinstance(loop, ast.For) else None
    is_zip = isinstance(pairs, ast.Call) and last_name(pairs.func) == "zip"
    zips_engine = is_zip and "engine" in map(last_name, getattr(pairs, "args", ())[:1])
    return zips_engine or EXECUTE_ASYNC.holds(module, call)
