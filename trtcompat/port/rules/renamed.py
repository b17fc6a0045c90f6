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

_DIMENSION_ACCESSORS = frozenset("nchw")


@rule.rewrites(*(change.qualified_name for change in catalog.CHANGES if change.renamed_to))
def rewrite(use: Use, fix: Fix) -> None:
    node, new = use.node, use.change.renamed_to
    assert new
    call = fix.module.tree.call_of(node)
    if use.change.differs_in == "values":
        raise CannotRewriteError("The new name alone would change the result.")
    if use.change.differs_in == "keywords" and (call is None or call.keywords):
        raise CannotRewriteError("Its keywords changed: pass the arguments by position.")
    if use.change.owner.endswith("Layer") or new.startswith("Dims"):
        _refuse_accessors(fix, call or node)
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


def _refuse_accessors(fix: Fix, dims: ast.AST) -> None:
    """The new objects are plain `Dims`, which have no `.h` or `.w`."""
    read = fix.module.members_used(dims) & _DIMENSION_ACCESSORS
    if read:
        raise CannotRewriteError(f"The script reads `.{min(read)}`, which the new one lacks.")
