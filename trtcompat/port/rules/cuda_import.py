"""The modules and calls that cuda-python 13 moved or changed."""

from __future__ import annotations

import ast
import functools
from typing import Iterator

from trtcompat.catalog import cuda_python
from trtcompat.port.findings import Finding, Remedy, Rule
from trtcompat.port.reading import imports
from trtcompat.port.reading.module import Module
from trtcompat.port.reading.text import Span
from trtcompat.port.reading.tree import last_name
from trtcompat.port.writing import syntax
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
    """The shim gives old imports the calls of their time, and leaves `cuda.bindings` as it is."""
    for call, newest, is_old_import in _changed_calls(module):
        name = last_name(call.func)
        message = f"`{name}` was changed or removed in cuda-python 12 or 13"
        help = f"It is now `{name}({newest})`." if newest else "Use its successor."
        yield rule.found(call.func, message, help, Remedy.SHIM if is_old_import else Remedy.PERSON)


def _changed_calls(module: Module) -> Iterator[tuple[ast.Call, str, bool]]:
    """Each with its newest parameters, and whether it comes through an old import."""
    for call in module.tree.all(ast.Call) if imports.aliases_under(module.tree, "cuda") else ():
        forms = _forms().get(last_name(call.func), [])
        path = module.types.path(call.func) if forms else ""
        if not path.startswith("cuda.") or module.is_guarded(call):
            continue
        is_old_import = not path.startswith("cuda.bindings.")
        fits = [_fits(module, call, form) for form in forms]
        if any(fits) and not fits[-1]:
            yield call, ", ".join(forms[-1].partition("->")[0].split()), is_old_import


def _fits(module: Module, call: ast.Call, form: str) -> bool:
    """Whether a call has as many arguments as a form, and is unpacked into as many results."""
    parameters, arrow, results = form.partition("->")
    required = [name for name in parameters.split() if "=" not in name]
    given = len(call.args) + len(call.keywords)
    takes = syntax.unpacks(call) or len(required) <= given <= len(parameters.split())
    targets = getattr(getattr(module.tree.parent(call), "targets", [None])[0], "elts", None)
    return bool(arrow) and takes and (not targets or len(targets) == 1 + len(results.split()))


@functools.lru_cache(maxsize=None)
def _forms() -> dict[str, list[str]]:
    """The forms of each call that changed, oldest first. The last is empty if it was removed."""
    tables = [cuda_python.read_table(part) for part in _MOVED.values()]
    entries = {name: entry for table in tables for name, entry in table.items()}
    newest = max(release for entry in entries.values() for release in entry)
    return {
        name: [*(str(entry[r]) for r in sorted(entry) if r != newest), str(entry.get(newest, ""))]
        for name, entry in entries.items()
        if isinstance(entry[max(entry)], str)
    }


def _move(statement: ast.stmt, fix: Fix) -> None:
    if any(is_old_import for _, _, is_old_import in _changed_calls(fix.module)):
        raise CannotRewriteError("It stays, since the shim gives it the old calls.")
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
