"""A CUDA context of pycuda's own, beside a library that works in the primary one."""

from __future__ import annotations

import ast
import functools
import re
from typing import Iterator

from trtcompat.port.findings import Finding, Remedy, Rule
from trtcompat.port.reading import imports
from trtcompat.port.reading.module import Module
from trtcompat.port.reading.situation import Fact
from trtcompat.port.reading.text import Span
from trtcompat.port.reading.tree import last_name
from trtcompat.port.writing.fix import Fix

rule = Rule("TRT305", "two-contexts", "pycuda's own context beside torch or CuPy", about_api=False)

_ALWAYS_ON_THE_GPU = ("cupy", "cudf", "torch2trt", "torch_tensorrt")
#: These count only in a file that asks for the GPU.
_MAYBE_ON_THE_GPU = ("torch", "torchvision", "onnxruntime", "numba", "ultralytics")
_A_GPU = re.compile(r"cuda(:\d*)?|(CUDA|Tensorrt)ExecutionProvider")
_AUTOINIT, _PRIMARY = "pycuda.autoinit", "pycuda.autoprimaryctx"


@rule.inspects
def inspect(module: Module) -> Iterator[Finding]:
    aliases = imports.aliases_under(module.tree, "pycuda")
    other = _other_library(module) if aliases else None
    if other is None or module.facts.told.get(Fact.LEAVES_PYCUDA):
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
    for call in module.flow.calls_named("make_context"):
        help = "Use `retain_primary_context()`, and then `push()` its result."
        yield rule.found(call.func, f"`make_context` {effect}", help, Remedy.REVIEW)


def _other_library(module: Module) -> str | None:
    packages = {
        imports.imported_path(module.tree, a).partition(".")[0] for a in module.tree.all(ast.alias)
    }
    found = (name for name in (*_ALWAYS_ON_THE_GPU, *_MAYBE_ON_THE_GPU) if name in packages)
    other = next(found, None)
    return other if other in _ALWAYS_ON_THE_GPU or (other and _asks_for_the_gpu(module)) else None


def _asks_for_the_gpu(module: Module) -> bool:
    texts = (node.value for node in module.tree.all(ast.Constant) if isinstance(node.value, str))
    paths = (module.types.path(n) for n in module.tree.all(ast.Attribute) if n.attr == "cuda")
    return (
        any(map(_A_GPU.fullmatch, texts))
        or any(last_name(call.func) == "cuda" for call in module.tree.all(ast.Call))
        or any(path in ("torch.cuda", "numba.cuda") for path in paths)
    )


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
