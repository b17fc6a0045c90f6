"""A cuda-python result, which is always a tuple, used as if it were the status in it."""

from __future__ import annotations

import ast
import functools
import re
from typing import Iterator

from trtcompat.port.findings import Finding, Rule
from trtcompat.port.reading import imports
from trtcompat.port.reading.module import Module
from trtcompat.port.writing.fix import Fix

rule = Rule("TRT302", "cuda-status", "A cuda-python result used as its status", about_api=False)

_PACKAGE = r"cuda\.(bindings\.)?(cuda|cudart|nvrtc|driver|runtime)\."
_FUNCTION = re.compile(_PACKAGE + r"(cu|cuda|nvrtc)[A-Z]\w*(?<!_t)")
_STATUS = re.compile(_PACKAGE + r"(cudaError_t|CUresult|nvrtcResult)\.\w+")
_TAKE_A_STATUS = ("cudaGetErrorString", "cudaGetErrorName", "cuGetErrorString", "cuGetErrorName")


@rule.inspects
def inspect(module: Module) -> Iterator[Finding]:
    if not imports.aliases_under(module.tree, "cuda"):
        return
    for node in _used_as_status(module):
        if _is_result(module, node):
            message = "cuda-python returns a tuple, which is never equal to a status"
            write = functools.partial(_take_first, node)
            yield rule.fixable(module, node, message, "Use its first item.", write)


def _used_as_status(module: Module) -> Iterator[ast.expr]:
    for comparison in module.tree.all(ast.Compare):
        pair = (comparison.left, comparison.comparators[0])
        for node, other in (pair, pair[::-1]):
            is_zero = isinstance(other, ast.Constant) and other.value == 0
            if is_zero or _STATUS.fullmatch(module.types.path(other)):
                yield node
    for call in module.flow.calls_named(*_TAKE_A_STATUS):
        yield from call.args[:1]


def _is_result(module: Module, node: ast.expr) -> bool:
    # A parameter may be given a proper status by callers that are out of sight.
    if any(isinstance(definition, ast.arg) for definition in module.flow.definitions(node)):
        return False
    return all(
        isinstance(origin, ast.Call) and _FUNCTION.fullmatch(module.types.path(origin.func))
        for origin in module.flow.origins(node) or [node]
    )


def _take_first(node: ast.expr, fix: Fix) -> None:
    tight = isinstance(node, (ast.Name, ast.Attribute, ast.Call))
    fix.replace(node, f"{fix.quote(node)}[0]" if tight else f"({fix.quote(node)})[0]")
