"""`config.max_workspace_size`, which became a memory pool."""

from __future__ import annotations

import ast

from trtcompat.port.findings import Rule
from trtcompat.port.reading.uses import Use
from trtcompat.port.writing import syntax
from trtcompat.port.writing.fix import Fix

rule = Rule("TRT105", "workspace", "`max_workspace_size` on a builder config")


def set_limit(fix: Fix, config: str, size: ast.expr) -> str:
    return f"{config}.set_memory_pool_limit({_pool(fix)}, {fix.quote(size)})"


@rule.rewrites("IBuilderConfig.max_workspace_size")
def rewrite(use: Use, fix: Fix) -> None:
    if syntax.is_assigned(use):
        statement = syntax.assignment(use, fix)
        fix.replace(
            statement, set_limit(fix, fix.copy(syntax.attribute(use).value), statement.value)
        )
    else:
        fix.rename(syntax.member(use, fix), f"get_memory_pool_limit({_pool(fix)})")


def _pool(fix: Fix) -> str:
    return f"{fix.tensorrt()}.MemoryPoolType.WORKSPACE"
