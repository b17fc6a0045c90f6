"""Names that changed their spelling and nothing else, such as `add_convolution`."""

from __future__ import annotations

import ast

from trtcompat import catalog
from trtcompat.port.findings import Rule
from trtcompat.port.reading import api
from trtcompat.port.reading.uses import Use
from trtcompat.port.writing import syntax
from trtcompat.port.writing.fix import CannotRewriteError, Fix

rule = Rule("TRT108", "renamed", "A name that has a new spelling")


@rule.rewrites(*(change.qualified_name for change in catalog.CHANGES if change.renamed_to))
def rewrite(use: Use, fix: Fix) -> None:
    node, new = use.node, use.change.renamed_to
    assert new
    call = fix.module.tree.call_of(node)
    if use.change.differs_in == "values":
        raise CannotRewriteError("The new name alone would change the result.")
    if use.change.differs_in == "keywords" and (call is None or call.keywords):
        raise CannotRewriteError("Its keywords changed: pass the arguments by position.")
    if new.startswith("Dims"):
        _index_accessors(fix, call or node, use.change.name[len("Dims") :].lower())
    elif use.change.owner.endswith("Layer"):
        _index_accessors(fix, node, "hw")
    first = api.FIRST_RELEASE.get((use.change.owner, new), (0, 0))
    if fix.module.oldest and api.FIRST_SURVEYED <= fix.module.oldest < first:
        holder = fix.quote(syntax.attribute(use).value)
        if syntax.is_assigned(use):
            raise CannotRewriteError("The oldest version lacks the new name.")
        names = map(fix.text_literal, (new, use.change.name))
        fix.replace(node, f"getattr({holder}, {fix.by_version(use.change.gone_in, *names)})")
    elif isinstance(node, ast.alias) and node.name == use.change.name:
        fix.replace(node, f"{new} as {node.asname or node.name}")
    elif isinstance(node, (ast.Attribute, ast.FunctionDef, ast.Name)):
        fix.rename(node, new)
    else:
        raise CannotRewriteError("`port` does not rewrite it in this form.")
    fix.caveat = use.change.advice


def _index_accessors(fix: Fix, dims: ast.AST, axes: str) -> None:
    """The new objects are plain `Dims`, which have no `.h` or `.w`."""
    module = fix.module
    for node in module.tree.all(ast.Attribute):
        origins = module.flow.origins(node.value) if node.attr in set(axes) else []
        if origins == [dims]:
            fix.replace(node, f"{fix.quote(node.value)}[{axes.index(node.attr)}]")
        elif dims in origins:
            raise CannotRewriteError(f"The script reads `.{node.attr}`, which the new one lacks.")
