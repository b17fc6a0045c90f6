"""Enum members that no longer choose anything, such as `EXPLICIT_BATCH`."""

from __future__ import annotations

import ast

from trtcompat import catalog
from trtcompat.catalog.releases import FIRST_WITHOUT_BINDINGS
from trtcompat.port.findings import Rule
from trtcompat.port.reading.tree import last_name
from trtcompat.port.reading.uses import Use
from trtcompat.port.rules import _precision
from trtcompat.port.writing import syntax
from trtcompat.port.writing.fix import CannotRewriteError, Fix

rule = Rule("TRT110", "obsolete-flag", "A flag that no longer chooses anything")

_EXPLICIT_BATCH = "NetworkDefinitionCreationFlag.EXPLICIT_BATCH"
_SWITCHES = frozenset({"set_flag", "clear_flag", "set_preview_feature", "append"})


@rule.rewrites("BuilderFlag.STRICT_TYPES")
def strict_types(use: Use, fix: Fix) -> None:
    if fix.module.lacks("BuilderFlag", "PREFER_PRECISION_CONSTRAINTS"):
        drop(use, fix)
    else:
        fix.rename(syntax.attribute(use), "PREFER_PRECISION_CONSTRAINTS")
        fix.caveat = "It also asked for I/O without reformatting: add `DIRECT_IO` if you need that."


@rule.rewrites(*(change.qualified_name for change in catalog.CHANGES if change.is_moot))
def drop(use: Use, fix: Fix) -> None:
    tree = fix.module.tree
    member = syntax.attribute(use)
    parent = tree.parent(member)
    moot_from = FIRST_WITHOUT_BINDINGS if use.name == _EXPLICIT_BATCH else use.change.gone_in
    # The shim tells an old script's networks apart by this bit, and precision by the others.
    fix.changes_meaning_under_shim = (
        use.name == _EXPLICIT_BATCH or use.change.owner == "BuilderFlag"
    )
    bit = syntax.bit_of(member, fix)
    if bit and use.name == _EXPLICIT_BATCH and _is_tested(bit, fix):
        raise CannotRewriteError("The script tests this mask, and 0 would turn the answer round.")
    if bit and use.change.owner != "BuilderFlag" and fix.module.must_run_before(moot_from):
        fix.replace_loosely(bit, fix.by_version(moot_from, "0", fix.quote(bit)))
    elif bit:
        fix.replace_with_atom(bit, "0")
    elif _is_never_read(member, fix):
        fix.remove(tree.statement(member))
    elif use.name == _EXPLICIT_BATCH and fix.module.must_run_before(moot_from):
        raise CannotRewriteError("The oldest version needs it.")
    elif isinstance(parent, ast.Call) and last_name(parent.func) in _SWITCHES:
        fix.remove(syntax.statement_of(parent, fix))
    elif isinstance(parent, ast.Dict) and fix.module.lacks("BuilderFlag", "FP16"):
        _precision.name_in_table(member, None, fix)
    elif isinstance(parent, ast.List) and len(parent.elts) == 1:
        fix.replace(parent, "[]")
    else:
        raise CannotRewriteError("`port` drops it only from a mask or a `set_flag` call.")


def _is_never_read(member: ast.expr, fix: Fix) -> bool:
    """Whether the member, or its number, only goes into a variable that nothing mentions."""
    module, value = fix.module, fix.module.tree.parent(member)
    is_number = last_name(getattr(value, "func", None)) == "int"
    statement = module.tree.parent(value) if is_number else value
    target, *others = statement.targets if isinstance(statement, ast.Assign) else [None]
    if others or not isinstance(target, ast.Name):
        return False
    scope = module.tree.scope(target)
    return module.tree.names(target.id) == [target] and not module.is_public(scope, target.id)


def _is_tested(bit: ast.BinOp, fix: Fix) -> bool:
    """Whether a mask, or a variable that holds it, is used as a truth value or to pick a bit."""
    tree, flow = fix.module.tree, fix.module.flow
    tested = [node.test for node in tree.all(ast.If)]
    tested += [node.test for node in tree.all(ast.IfExp)]
    tested += [node.operand for node in tree.all(ast.UnaryOp) if isinstance(node.op, ast.Not)]
    tested += [value for node in tree.all(ast.BoolOp) for value in node.values]
    for node in tree.all(ast.BinOp):
        tested += [node.left, node.right] if isinstance(node.op, ast.BitAnd) else []
    return any(bit in flow.origins(node) for node in tested)
