"""The modules and calls that cuda-python 13 moved or changed."""

from __future__ import annotations

import ast
import functools
from typing import Iterator

from trtcompat.port.findings import Finding, Remedy, Rule
from trtcompat.port.reading import imports
from trtcompat.port.reading.module import Module
from trtcompat.port.reading.text import Span
from trtcompat.port.writing.fix import CannotRewriteError, Fix

rule = Rule("TRT301", "cuda-import", "A name that cuda-python 13 moved or changed", about_api=False)

_MOVED = {"cuda": "driver", "cudart": "runtime", "nvrtc": "nvrtc"}


@rule.inspects
def moved_modules(module: Module) -> Iterator[Finding]:
    statements: dict[ast.stmt, str] = {}
    for alias in imports.aliases_under(module.tree, "cuda"):
        name = [*imports.imported_path(module.tree, alias).split("."), ""][1]
        if name in _MOVED and not module.is_guarded(alias):
            statements.setdefault(module.tree.statement(alias), name)
    for statement, name in statements.items():
        message = f"`cuda.{name}` was removed in cuda-python 13"
        help = f"Import `cuda.bindings.{_MOVED[name]}`."
        write = functools.partial(_move, statement)
        yield rule.fixable(module, statement, message, help, write, Remedy.SHIM)


@rule.inspects
def changed_calls(module: Module) -> Iterator[Finding]:
    for call in module.flow.calls_named("cuCtxCreate"):
        if _is_cuda(module, call, 2):
            message = "`cuCtxCreate` takes a new first argument from cuda-python 13"
            help = "Pass None first there, or use `cuDevicePrimaryCtxRetain` on every version."
            yield rule.found(call.func, message, help, Remedy.PERSON)
    for call in module.flow.calls_named("cudaGraphInstantiate"):
        if _is_cuda(module, call, 3):
            message = "`cudaGraphInstantiate` takes two arguments from cuda-python 12"
            help = "Use `cudaGraphInstantiateWithFlags(graph, 0)`, which returns two values."
            yield rule.found(call.func, message, help, Remedy.PERSON)


def _is_cuda(module: Module, call: ast.Call, arguments: int) -> bool:
    from_cuda = module.types.path(call.func).startswith("cuda.")
    return from_cuda and len(call.args) == arguments and not module.is_guarded(call)


def _move(statement: ast.stmt, fix: Fix) -> None:
    fix.caveat = "`cuda.bindings` needs cuda-python 12.6.2 or later, or 11.8.7 for CUDA 11."
    if isinstance(statement, ast.Import):
        _move_import(statement, fix)
        return
    assert isinstance(statement, ast.ImportFrom)
    old = statement.module or ""
    start = fix.module.text.code.index(old, fix.module.text.span(statement).start)
    inner = old.partition(".")[2]
    fix.replace_span(Span(start, start + len(old)), f"cuda.bindings{inner and '.' + _MOVED[inner]}")
    for alias in () if inner else statement.names:
        if alias.name not in _MOVED:
            raise CannotRewriteError(f"Import `{alias.name}` on a line of its own first.")
        if _MOVED[alias.name] != alias.name:
            fix.replace(alias, f"{_MOVED[alias.name]} as {alias.asname or alias.name}")


def _move_import(statement: ast.Import, fix: Fix) -> None:
    for alias in statement.names:
        package, _, name = alias.name.partition(".")
        if package == "cuda" and name in _MOVED:
            if alias.asname is None:
                raise CannotRewriteError("Import it under a name of its own first.")
            fix.replace(alias, f"cuda.bindings.{_MOVED[name]} as {alias.asname}")
