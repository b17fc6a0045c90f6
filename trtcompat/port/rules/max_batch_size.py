"""`max_batch_size`, which meant nothing to explicit-batch networks and engines."""

from __future__ import annotations

import ast

from trtcompat.port.findings import Rule
from trtcompat.port.reading.uses import Use
from trtcompat.port.writing import syntax
from trtcompat.port.writing.fix import CannotRewriteError, Fix

rule = Rule("TRT104", "max-batch-size", "`max_batch_size` on an engine or a builder")


@rule.rewrites("ICudaEngine.max_batch_size")
def on_engine(use: Use, fix: Fix) -> None:
    node = syntax.member(use, fix)
    product = fix.module.tree.parent(node)
    if isinstance(product, ast.BinOp) and isinstance(product.op, ast.Mult):
        factor = product.left if product.right is node else product.right
        # `[x] * 1` is a copy, and a looser operand would lose its parentheses.
        if isinstance(factor, ast.Call) and getattr(factor.func, "attr", "") in ("volume", "prod"):
            fix.replace(product, fix.quote(factor))
            return
    fix.replace(node, "(1)" if isinstance(product, ast.Attribute) else "1")


@rule.rewrites("Builder.max_batch_size")
def on_builder(use: Use, fix: Fix) -> None:
    if not all(map(syntax.is_assigned, fix.module.uses_of(use.name))):
        raise CannotRewriteError("The script reads the value back.")
    syntax.drop_assignment(use, fix)
    if not fix.module.uses_of("Builder.create_network"):
        fix.caveat = "If the network is implicit-batch, give its inputs a batch axis instead."
