"""A CUDA context of pycuda's own, beside a library that works in the primary one."""

from __future__ import annotations

import ast
import functools
from typing import Iterator

from trtcompat.port.findings import Finding, Remedy, Rule
from trtcompat.port.reading import imports
from trtcompat.port.reading.module import Module
from trtcompat.port.reading.situation import Fact
from trtcompat.port.reading.text import Span
from trtcompat.port.writing.fix import Fix

rule = Rule("TRT305", "two-contexts", "pycuda's own context beside torch or CuPy", about_api=False)

_AUTOINIT, _PRIMARY = "pycuda.autoinit", "pycuda.autoprimaryctx"


@rule.inspects
def inspect(module: Module) -> Iterator[Finding]:
    aliases = imports.aliases_under(module.tree, "pycuda")
    other = module.situation.gpu_library
    if not (aliases and other) or module.facts.told.get(Fact.LEAVES_PYCUDA):
        return
    effect = (
        f"makes a CUDA context of its own, and {other} switches to the primary one, where engines "
        'and streams of the first fail with "invalid resource handle"'
    )
    paths = {alias: imports.imported_path(module.tree, alias) for alias in aliases}
    autoinits = [alias for alias, path in paths.items() if f"{path}.".startswith(f"{_AUTOINIT}.")]
    if autoinits and _PRIMARY not in paths.values():  # else it is the fallback for an old pycuda
        message, help = f"`{_AUTOINIT}` {effect}", f"Import `{_PRIMARY}`."
        write = functools.partial(_use_primary, autoinits)
        yield rule.fixable(module, autoinits[0], message, help, write, Remedy.SHIM)
    # A file that pushes its context for each call is safe from what other files do between them.
    is_shielded = module.flow.calls_named("push") and not other.endswith(f" {module.file_name}")
    for call in () if is_shielded else module.flow.calls_named("make_context"):
        help = "Use `retain_primary_context()`, and then `push()` its result."
        yield rule.found(call.func, f"`make_context` {effect}", help, Remedy.REVIEW)


def _use_primary(aliases: list[ast.alias], fix: Fix) -> None:
    module = fix.module
    fix.caveat = f"`{_PRIMARY}` needs pycuda 2020.1 or later."
    for alias in aliases:
        statement = module.tree.statement(alias)
        if alias.name == _AUTOINIT:
            fix.replace(alias, _PRIMARY + (f" as {alias.asname}" if alias.asname else ""))
        elif alias.name == "autoinit":
            fix.replace(alias, f"autoprimaryctx as {alias.asname or alias.name}")
        elif isinstance(statement, ast.ImportFrom) and alias is statement.names[0]:
            start = module.text.code.index("autoinit", module.text.span(statement).start)
            fix.replace_span(Span(start, start + len("autoinit")), "autoprimaryctx")
    for node in module.tree.all(ast.Attribute):
        if node.attr == "autoinit" and module.types.path(node) == _AUTOINIT:
            fix.rename(node, "autoprimaryctx")
