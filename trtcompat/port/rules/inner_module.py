"""`from tensorrt.tensorrt import ...`, which fails since the bindings became their own package."""

from __future__ import annotations

import ast
import functools
from typing import Iterator

from trtcompat.port.findings import Finding, Rule
from trtcompat.port.reading.module import Module
from trtcompat.port.reading.text import Span
from trtcompat.port.writing.fix import Fix

rule = Rule("TRT112", "inner-module", "A use of `tensorrt.tensorrt`", about_api=False)

_INNER = "tensorrt.tensorrt"


@rule.inspects
def inspect(module: Module) -> Iterator[Finding]:
    for node in module.tree.all(ast.ImportFrom):
        if node.module == _INNER and not node.level and not module.is_guarded(node.names[0]):
            message = f"`{_INNER}` cannot be imported from in TensorRT's pip packages"
            write = functools.partial(_shorten, node)
            yield rule.fixable(module, node, message, "Import from `tensorrt`.", write)


@rule.inspects
def attributes(module: Module) -> Iterator[Finding]:
    for node in module.tree.all(ast.Attribute):
        is_inner = node.attr == "tensorrt" and module.types.path(node.value) == "tensorrt"
        if is_inner and not module.is_guarded(node):
            message = f"`{_INNER}` is not in every package of TensorRT"
            write = functools.partial(_skip, node)
            yield rule.fixable(module, node, message, "Use `tensorrt` itself.", write)


def _skip(node: ast.Attribute, fix: Fix) -> None:
    fix.replace(node, fix.quote(node.value))


def _shorten(node: ast.ImportFrom, fix: Fix) -> None:
    text = fix.module.text
    start = text.code.index(_INNER, text.span(node).start)
    fix.replace_span(Span(start, start + len(_INNER)), "tensorrt")
