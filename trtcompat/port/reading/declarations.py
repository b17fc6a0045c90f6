"""Read the kinds of value that a type annotation declares."""

from __future__ import annotations

import ast

from trtcompat.port.reading import api, imports
from trtcompat.port.reading.kinds import (
    FOREIGN,
    NOTHING,
    UNKNOWN,
    Collection,
    Kinds,
    instance,
    one,
    union,
)
from trtcompat.port.reading.text import parse
from trtcompat.port.reading.tree import Tree, last_name

_SEQUENCES = frozenset({"List", "list", "Sequence", "Iterable", "Set", "set"})
_VAGUE_ANNOTATIONS = frozenset({"Any", "object", "Callable", "Dict", "dict", "Tuple", "tuple"})


def declared_by(tree: Tree, annotation: ast.expr) -> Kinds:
    return _declared(tree, annotation, annotation)


def _declared(tree: Tree, node: ast.expr, at: ast.expr) -> Kinds:
    if isinstance(node, ast.Constant):
        return _quoted(tree, node.value, at) if isinstance(node.value, str) else NOTHING
    if isinstance(node, ast.BinOp):
        return _declared(tree, node.left, at) | _declared(tree, node.right, at)
    name = last_name(node)
    if isinstance(node, ast.Subscript):
        inner = getattr(node.slice, "value", node.slice) if _is_index(node.slice) else node.slice
        parts = inner.elts if isinstance(inner, ast.Tuple) else [inner]
        options = union(_declared(tree, part, at) for part in parts)
        if name in ("Optional", "Union"):
            return options
        return one(Collection(options)) if name in _SEQUENCES else UNKNOWN
    if name in (api.INDEX, api.NAME):
        return instance(name)
    if name in _VAGUE_ANNOTATIONS | _SEQUENCES:
        return UNKNOWN
    root = node
    while isinstance(root, ast.Attribute):
        root = root.value
    definitions = tree.definitions(last_name(root), at)
    paths = [imports.bound_path(tree, d) for d in definitions if isinstance(d, ast.alias)]
    if last_name(root) == "trt" or any(path.startswith("tensorrt") for path in paths):
        return instance(name)
    return FOREIGN if name[:1].isupper() else UNKNOWN


def _quoted(tree: Tree, annotation: str, at: ast.expr) -> Kinds:
    try:
        (statement,) = parse(annotation).body
    except (SyntaxError, ValueError):
        return UNKNOWN
    return _declared(tree, statement.value, at) if isinstance(statement, ast.Expr) else UNKNOWN


def _is_index(node: ast.AST) -> bool:
    """Whether this is the wrapper that Python 3.8 puts round a subscript."""
    return type(node).__name__ == "Index"
