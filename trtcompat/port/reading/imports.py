"""What an import statement brings in, as a dotted path."""

from __future__ import annotations

import ast
import re

from trtcompat.port.reading import api
from trtcompat.port.reading.tree import Tree, last_name, literal

_TENSORRT = re.compile(rf"^({'|'.join(api.MODULES)})(\.tensorrt)?(?=\.|$)")


def normalize(path: str) -> str:
    """Spell every flavour of TensorRT, and its inner extension module, as `tensorrt`."""
    return _TENSORRT.sub("tensorrt", path)


def imported_path(tree: Tree, alias: ast.alias) -> str:
    """The full path that an alias names: `a.b` for both `import a.b` and `from a import b`."""
    statement = tree.parent(alias)
    if not isinstance(statement, ast.ImportFrom):
        return normalize(alias.name)
    return normalize(f"{'.' * statement.level}{statement.module or ''}.{alias.name}")


def bound_path(tree: Tree, alias: ast.alias) -> str:
    """The path of what an alias binds: `a` for `import a.b`."""
    path = imported_path(tree, alias)
    if isinstance(tree.parent(alias), ast.Import):
        return path if alias.asname else path.partition(".")[0]
    # Projects pass TensorRT on from the one module that imports it.
    return "tensorrt" if alias.name == "trt" and alias.asname is None else path


def is_dynamic_import(call: ast.Call) -> bool:
    """Whether a call is like `importlib.import_module("tensorrt")`."""
    argument = literal(call.args[0]) if call.args else None
    return "import" in last_name(call.func) and argument in api.MODULES


def aliases_under(tree: Tree, package: str) -> list[ast.alias]:
    """The aliases that import a package or anything in it."""
    return [a for a in tree.all(ast.alias) if imported_path(tree, a).partition(".")[0] == package]
