"""Code that counts on int32 tensors. TensorRT 8 narrowed ONNX's int64, and 10 keeps it."""

from __future__ import annotations

import ast
from typing import Iterator

from trtcompat.port.findings import Finding, Remedy, Rule
from trtcompat.port.reading.module import Module
from trtcompat.port.reading.tree import last_name, literal, start

rule = Rule("TRT204", "int32-io", "An int32 buffer or dtype table where a tensor may be int64")

_WHY = "TensorRT 10 keeps ONNX's int64 where 8 made it int32"
_BUFFER_CALLS = (
    *("pagelocked_empty", "pagelocked_zeros", "mem_alloc", "to_device", "to_gpu", "copyto"),
    *("memcpy_htod", "memcpy_htod_async", "memcpy_dtoh", "memcpy_dtoh_async"),
    *("cudaMalloc", "cudaMemcpy", "cudaMemcpyAsync", "cuMemAlloc", "cuMemcpyHtoD", "cuMemcpyDtoH"),
    *("cuMemcpyHtoDAsync", "cuMemcpyDtoHAsync", "data_ptr"),
)
_MOST_STEPS = 200


@rule.inspects
def buffers(module: Module) -> Iterator[Finding]:
    if not module.addresses_by_position or "int32" not in module.text.code:
        return
    found = {_int32_behind(module, call) for call in module.flow.calls_named(*_BUFFER_CALLS)}
    for node in sorted(filter(None, found), key=start):
        help = "Take the dtype from `engine.get_tensor_dtype`, or make the model's I/O int32."
        yield rule.found(node, f"A buffer is int32, but {_WHY}", help, Remedy.REVIEW)


@rule.inspects
def tables(module: Module) -> Iterator[Finding]:
    if not module.addresses_by_position or _names_int64(module):
        return
    for node in module.tree.all(ast.Attribute):
        is_choice = isinstance(module.tree.parent(node), (ast.Dict, ast.Compare))
        if is_choice and _is_dtype(module, node, "int32"):
            message = f"This choice of dtypes has no int64, and {_WHY}"
            yield rule.found(node, message, "Add `trt.int64`.", Remedy.REVIEW)


@rule.inspects
def shapes(module: Module) -> Iterator[Finding]:
    for use in module.uses_of("INetworkDefinition.add_shape") if module.predates_10 else ():
        yield rule.found(use.node, use.change.summary, use.change.cure, Remedy.REVIEW)


def _is_dtype(module: Module, node: ast.Attribute, name: str) -> bool:
    return node.attr.lower() == name and module.types.path(node).startswith("tensorrt.")


def _names_int64(module: Module) -> bool:
    return any(_is_dtype(module, node, "int64") for node in module.tree.all(ast.Attribute))


def _int32_behind(module: Module, call: ast.Call) -> ast.expr | None:
    """The `int32` that a call's arguments are made with, following variables back."""
    pending: list[ast.AST] = [call]
    seen: set[ast.AST] = set()
    while pending and len(seen) < _MOST_STEPS:
        node = pending.pop()
        if node in seen:
            continue
        seen.add(node)
        if isinstance(node, ast.expr) and "int32" in (last_name(node).lower(), literal(node)):
            return node
        pending += _ingredients(module, node)
    return None


def _ingredients(module: Module, node: ast.AST) -> list[ast.AST]:
    """What decides the dtype of an expression."""
    if isinstance(node, ast.Call):
        dtypes: list[ast.AST] = [given.value for given in node.keywords if given.arg == "dtype"]
        if dtypes or last_name(node.func) == "astype":
            return [*dtypes] or [*node.args[:1]]
    if isinstance(node, ast.Dict) and "int64" in map(last_name, node.values):
        return []  # A table that knows both widths.
    definitions = module.flow.definitions(node)
    sources = [source for target in definitions for source in module.flow.sources(target)]
    return [*sources] or list(ast.iter_child_nodes(node))
