"""Layers that keep their name and may compute something else, which `trtcompat.networks` mends."""

from __future__ import annotations

import ast
import functools
from typing import Iterator

from trtcompat.port.findings import Finding, Remedy, Rule
from trtcompat.port.reading.module import Module
from trtcompat.port.reading.situation import Fact
from trtcompat.port.rules import _builds
from trtcompat.port.writing.fix import CannotRewriteError, Fix

rule = Rule("TRT208", "layer-results", "A layer that may compute something else")

_HELP = "Call `trtcompat.networks.avoid_faults(network)` just before the build."
#: The statements that a line can precede, with nothing of theirs to run before it.
_PLAIN = (ast.Assign, ast.AnnAssign, ast.Expr, ast.Return, ast.Assert, ast.With)


@rule.tells
def tell(module: Module) -> None:
    if not module.flow.calls_named("get_output") or module.written_for.major >= module.target:
        return
    from trtcompat.builder import mending  # It takes NumPy with it.

    signs = set(mending.OLD_MEANING_SIGNS if module.predates_10 else ())
    if module.lacks("BuilderFlag", "FP16"):  # Only code without weak typing can run on RTX.
        signs |= mending.RTX_SIGNS
    for node in module.tree.all(ast.Attribute):
        if node.attr not in signs or isinstance(module.tree.parent(node), ast.Compare):
            continue
        if module.uses_tensorrt or module.types.classes(node.value):
            module.facts.tell(Fact.ADDS_CHANGED_LAYER, f"`{node.attr}` in {module.file_name}")


@rule.inspects
def inspect(module: Module) -> Iterator[Finding]:
    for build in _builds.builds_in(module) if module.uses_tensorrt else ():
        cause = module.facts[Fact.ADDS_CHANGED_LAYER]
        if cause and not _is_mended(module, build):
            message = f"{cause} may give other values on a newer TensorRT or on TensorRT-RTX"
            write = functools.partial(_mend, build)
            finding = rule.fixable(module, build.function, message, _HELP, write, Remedy.REVIEW)
            finding.is_kept_by_shim = finding.fix is None
            yield finding


def _is_mended(module: Module, build: _builds.Build) -> bool:
    scope = module.tree.scope
    calls = module.flow.calls_named("avoid_faults")
    return any(scope(call) is scope(build.node) for call in calls)


def _mend(build: _builds.Build, fix: Fix) -> None:
    module, network = fix.module, build.network
    if isinstance(network, ast.Call) and network in _builds.IN_OLD_ORDER.calls_in(module):
        network = network.args[0]
    statement = module.tree.statement(build.node)
    if not (network and _exists_before(module, network, statement)):
        raise CannotRewriteError("`port` finds no place for that line.")
    version = f", written_for={module.written_for.major}" if module.predates_10 else ""
    call = f"{fix.library()}.networks.avoid_faults({fix.copy(network)}{version})"
    fix.insert_before(statement, call)


def _exists_before(module: Module, network: ast.expr, statement: ast.stmt) -> bool:
    tree = module.tree
    is_made_in_it = statement in map(tree.statement, module.flow.definitions(network))
    is_plain = isinstance(statement, _PLAIN) and tree.scope(statement) is tree.scope(network)
    return is_plain and not is_made_in_it
