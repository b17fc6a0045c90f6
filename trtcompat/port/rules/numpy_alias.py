"""Aliases that NumPy 1.24 and 2.0 removed, in files that use TensorRT or CUDA."""

from __future__ import annotations

import ast
import functools
from typing import Iterator

from trtcompat.catalog.numpy_aliases import BUILTINS, RENAMED
from trtcompat.port.findings import Finding, Rule
from trtcompat.port.reading import guards, imports
from trtcompat.port.reading.module import Module
from trtcompat.port.writing.fix import CannotRewriteError, Fix

rule = Rule("TRT303", "numpy-alias", "An alias that NumPy removed", about_api=False)

_NUMPY_VERSION = ("numpy.__version__", "numpy.version")


@rule.inspects
def inspect(module: Module) -> Iterator[Finding]:
    if not _is_ours(module):
        return
    aliases = [
        node
        for node in module.tree.all(ast.Attribute)
        if (node.attr in BUILTINS or node.attr in RENAMED)
        and module.types.path(node.value) == "numpy"
    ]
    restored = {node.attr for node in aliases if isinstance(node.ctx, ast.Store)}
    for node in aliases:
        if node.attr not in restored and not _is_guarded(module, node):
            new = RENAMED.get(node.attr)
            message = f"`np.{node.attr}` was removed in NumPy {'2.0' if new else '1.24'}"
            help = f"Use `np.{new}`." if new else f"Use `{node.attr}`."
            yield rule.fixable(module, node, message, help, functools.partial(_replace, node))


@rule.inspects
def sizes(module: Module) -> Iterator[Finding]:
    for node in module.tree.all(ast.Subscript) if "nbytes[" in module.text.code else ():
        if _is_ours(module) and module.types.path(node.value) == "numpy.nbytes":
            message, help = "`np.nbytes` was removed in NumPy 2.0", "Use `np.dtype(t).itemsize`."
            yield rule.fixable(module, node, message, help, functools.partial(_item_size, node))


def _is_ours(module: Module) -> bool:
    on_gpu = any(imports.aliases_under(module.tree, name) for name in ("cuda", "pycuda"))
    return on_gpu or module.uses_tensorrt


def _item_size(node: ast.Subscript, fix: Fix) -> None:
    fix.rename(node.value, "dtype")
    fix.replace(node, f"{fix.quote(node.value)}({fix.quote(node.slice)}).itemsize")


def _is_guarded(module: Module, node: ast.Attribute) -> bool:
    tested = (part for test, _ in guards.conditions(module.tree, node) for part in ast.walk(test))
    asks_numpy = any(module.types.path(part) in _NUMPY_VERSION for part in tested)
    return asks_numpy or module.is_guarded(node)


def _replace(node: ast.Attribute, fix: Fix) -> None:
    if node.attr in RENAMED:
        fix.rename(node, RENAMED[node.attr])
    elif fix.module.tree.home(node.attr, node):
        raise CannotRewriteError("The script gives that name another meaning.")
    else:
        fix.replace(node, node.attr)
