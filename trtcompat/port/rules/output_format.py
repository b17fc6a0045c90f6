"""`allowed_formats` on a tensor that is not an output yet, which only TensorRT 8 remembered."""

from __future__ import annotations

import ast
import functools
from typing import Iterator

from trtcompat.port.findings import Finding, Remedy, Rule
from trtcompat.port.reading.module import Module
from trtcompat.port.reading.tree import start
from trtcompat.port.writing import syntax
from trtcompat.port.writing.fix import CannotRewriteError, Fix

rule = Rule("TRT210", "output-format", "A format that is set before the output is marked")

_MESSAGE = "A newer TensorRT ignores `allowed_formats` on a tensor that is not an output yet"
_HELP = "Assign it after `mark_output`."


@rule.inspects
def inspect(module: Module) -> Iterator[Finding]:
    if "allowed_formats" not in module.text.code or module.predates_10 is False:
        return
    tree = module.tree
    for node in tree.all(ast.Attribute):
        if node.attr != "allowed_formats" or not module.flow.assigned(node):
            continue
        marks = [c for c in module.flow.calls_named("mark_output") if _marks(module, c, node.value)]
        if marks and start(node) < min(map(start, marks)) and not module.is_guarded(node):
            write = functools.partial(_move_below, tree.statement(node), min(marks, key=start))
            finding = rule.fixable(module, node, _MESSAGE, _HELP, write, Remedy.REVIEW)
            finding.is_marked = finding.fix is None
            yield finding


def _marks(module: Module, call: ast.Call, tensor: ast.expr) -> bool:
    marked = syntax.argument(call, 0, "tensor")
    if marked is None or module.tree.scope(call) is not module.tree.scope(tensor):
        return False
    origins = module.flow.origins
    return any(
        ast.dump(one) == ast.dump(other) and _means_the_same(module, one, other)
        for one in origins(tensor)
        for other in origins(marked)
    )


def _means_the_same(module: Module, code: ast.AST, elsewhere: ast.AST) -> bool:
    definitions = module.tree.definitions
    names = (node for node in ast.walk(code) if isinstance(node, ast.Name))
    return all(definitions(n.id, n) == definitions(n.id, elsewhere) for n in names)


def _move_below(assignment: ast.stmt, mark: ast.Call, fix: Fix) -> None:
    tree, statement = fix.module.tree, syntax.statement_of(mark, fix)
    if statement not in tree.block(assignment) or not _means_the_same(fix.module, assignment, mark):
        raise CannotRewriteError("`port` cannot move it there.")
    fix.replace_with_lines(statement, fix.quote(statement), fix.quote(assignment))
    fix.remove(assignment)
