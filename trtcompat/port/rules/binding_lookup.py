"""Counting bindings, and going from an index to a name or back."""

from __future__ import annotations

import ast
import functools
from typing import Iterator

from trtcompat import catalog
from trtcompat.port.findings import Finding, Remedy, Rule
from trtcompat.port.reading import api, kinds
from trtcompat.port.reading.module import Module
from trtcompat.port.reading.tree import last_name
from trtcompat.port.reading.uses import Use
from trtcompat.port.rules import binding_getter
from trtcompat.port.rules._bindings import TENSOR_INDEX, index_named, is_per_profile, name_looked_up
from trtcompat.port.writing import syntax
from trtcompat.port.writing.fix import CannotRewriteError, Fix
from trtcompat.port.writing.helpers import Helper

rule = Rule("TRT102", "binding-lookup", "Counting bindings, or finding one's name or index")

_NAME_OF = "ICudaEngine.get_binding_name"
_NAME_OR_INDEX = Helper(
    '''
    def _name_or_index(engine, key):
        """Return the position of the I/O tensor with this name, or the name at this position."""
        return _tensor_index(engine, key) if isinstance(key, str) else engine[key]
    ''',
    needs=(TENSOR_INDEX,),
)


@rule.rewrites("ICudaEngine.num_bindings")
def count(use: Use, fix: Fix) -> None:
    node = syntax.member(use, fix)
    fix.rename(node, "num_io_tensors")
    division = fix.module.tree.parent(node)
    if isinstance(division, ast.BinOp) and is_per_profile(fix.module, division):
        fix.replace(division, fix.quote(node))


@rule.rewrites("ICudaEngine.__len__")
def length(use: Use, fix: Fix) -> None:
    if not isinstance(use.node, ast.Call) or len(use.node.args) != 1:
        raise CannotRewriteError("`port` rewrites it only as `len(engine)`.")
    (engine,) = use.node.args
    if last_name(use.node.func) == "reversed":
        fix.replace(engine, f"[*{fix.copy(engine)}]")
    else:
        fix.replace(use.node, f"{fix.copy(engine)}.num_io_tensors")


@rule.rewrites(_NAME_OF)
def name(use: Use, fix: Fix) -> None:
    method = syntax.member(use, fix)
    call = fix.module.tree.call_of(method)
    known = name_looked_up(fix, call.args[0]) if call and call.args else None
    if call and known:
        fix.replace(call, known)
    else:
        fix.rename(method, "get_tensor_name")


@rule.rewrites("ICudaEngine.get_binding_index")
def index(use: Use, fix: Fix) -> None:
    method = syntax.member(use, fix)
    call = fix.module.tree.call_of(method)
    if call is None:
        engine = syntax.captured(fix, method)
        parameter = "name_" if "name" in engine else "name"
        lookup = f"{fix.helper(TENSOR_INDEX)}({engine}, {parameter})"
        fix.replace_loosely(method, f"lambda {parameter}: {lookup}")
        return
    tensor = syntax.required(call, 0, "name")
    if _only_stands_for_name(fix, call):
        fix.remove(fix.module.tree.statement(call))
        return
    known = index_named(fix, method.value, tensor)
    arguments = f"{fix.quote(method.value)}, {fix.quote(tensor)}"
    fix.replace(call, known or f"{fix.helper(TENSOR_INDEX)}({arguments})")


def _only_stands_for_name(fix: Fix, lookup: ast.Call) -> bool:
    """Whether an index goes into a local variable that only calls which now take the name read."""
    module, tree = fix.module, fix.module.tree
    statement = tree.parent(lookup)
    targets = statement.targets if isinstance(statement, ast.Assign) else []
    if len(targets) != 1 or not isinstance(targets[0], ast.Name):
        return False
    reads = [
        node
        for node in tree.names(targets[0].id)
        if node is not targets[0]
        if targets[0] in module.flow.definitions(node)
        if isinstance(node.ctx, ast.Load) or not isinstance(tree.parent(node), ast.Assign)
    ]
    rewritten = module.types.links.view(_become_names, functools.partial(_become_names, module))
    return bool(reads) and all(node in rewritten and name_looked_up(fix, node) for node in reads)


def _become_names(module: Module) -> set[ast.expr]:
    takers = [(binding_getter.rule, binding_getter.BY_FIRST_ARGUMENT), (rule, [_NAME_OF])]
    return {
        call.args[0]
        for rewriter, methods in takers
        for use in module.uses_of(*methods)
        for call in [module.tree.call_of(use.node)]
        if call and call.args and not use.mixed
        if not module.is_ignored(use.node, rewriter.labels)
    }


@rule.inspects
def subscripts(module: Module) -> Iterator[Finding]:
    """`engine[name]` is gone, and looks just like `engine[i]`, which is not."""
    change = catalog.find(api.ENGINE, "__getitem__")
    assert change
    for node in module.engine_subscripts:
        key = module.types.kinds(node.slice)
        by_name = key == kinds.NAME
        if not key >= kinds.NAME and (key == kinds.INDEX or not module.addresses_by_position):
            continue
        if not module.is_guarded(node) and not _NAME_OR_INDEX.holds(module, node):
            message = "`engine[name]` was removed in TensorRT 10"
            message += "" if by_name else ", and this key may be a name"
            write = functools.partial(_look_up, node, TENSOR_INDEX if by_name else _NAME_OR_INDEX)
            help = "Use the tensor's position in `list(engine)`."
            finding = rule.fixable(module, node, message, help, write, Remedy.SHIM)
            finding.subject = change.qualified_name
            yield finding


@rule.inspects
def polygraphy_counts(module: Module) -> Iterator[Finding]:
    for call in module.flow.calls_named("get_bindings_per_profile"):
        if module.types.path(call.func).startswith("polygraphy.") and not module.is_guarded(call):
            message = "Polygraphy's `get_bindings_per_profile` needs a TensorRT before 10"
            write = functools.partial(_count_tensors, call)
            yield rule.fixable(module, call.func, message, "Use `num_io_tensors`.", write)


def _count_tensors(call: ast.Call, fix: Fix) -> None:
    fix.replace(call, f"{fix.copy(syntax.required(call, 0, 'engine'))}.num_io_tensors")


def _look_up(node: ast.Subscript, helper: Helper, fix: Fix) -> None:
    fix.replace(node, f"{fix.helper(helper)}({fix.quote(node.value)}, {fix.quote(node.slice)})")
