"""Finding the source files that a script is made of, without running any of them."""

from __future__ import annotations

import ast
import importlib.util
import sys
from pathlib import Path
from typing import Callable, Iterable, Iterator, Sequence

from trtcompat.shim.scope import Code


def find_source(module: str, folders: Sequence[Path] | None = None) -> Path | None:
    """The file of a module, looked for under `folders` or wherever `import` would look."""
    top, *inner = module.split(".")
    if folders is None:
        folders = [*map(Path, sys.path), *_editable_folders(top)]
    for folder in folders:
        stem = folder.joinpath(top, *inner)
        for path in (stem / "__init__.py", stem.parent / f"{stem.name}.py"):
            if path.is_file():
                return path.resolve()
    return None


def _editable_folders(top: str) -> list[Path]:
    """An editable install may be found by a finder of its own, and not on `sys.path`."""
    try:
        spec = importlib.util.find_spec(top)
    except (ImportError, ValueError):
        return []
    locations = spec.submodule_search_locations if spec else None
    return [Path(location).parent for location in locations or ()]


def reachable(starts: Iterable[Code], follow: Callable[[Code], bool]) -> Iterator[tuple[Path, str]]:
    """The path and text of each start, and of the modules they import that `follow` accepts."""
    queue = [code for code in starts if code.file]
    seen = {code.file for code in queue}
    while queue:
        code = queue.pop(0)
        path = Path(str(code.file))
        try:
            text = importlib.util.decode_source(path.read_bytes())
            tree = ast.parse(text)
        except (OSError, SyntaxError, ValueError):
            continue  # Python will say so, if the file is ever imported
        yield path, text
        for imported in _imports(tree, code, path):
            if imported.file not in seen and follow(imported):
                seen.add(imported.file)
                queue.append(imported)


def _imports(tree: ast.AST, importer: Code, path: Path) -> Iterator[Code]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from _find_all([alias.name for alias in node.names], None, "")
        elif isinstance(node, ast.ImportFrom):
            prefix = f"{node.module}." if node.module else ""
            names = [prefix + alias.name for alias in node.names]
            if node.level == 0:
                yield from _find_all(names, None, "")
            elif node.level <= len(path.parents):
                parts = importer.name.split(".") + ["__init__"] * (path.stem == "__init__")
                package = "".join(f"{part}." for part in parts[: -node.level])
                yield from _find_all(names, [path.parents[node.level - 1]], package)


def _find_all(names: list[str], folders: list[Path] | None, prefix: str) -> Iterator[Code]:
    """Importing a.b.c runs a and a.b too."""
    for name in names:
        parts = name.split(".")
        for length in range(1, len(parts) + 1):
            module = ".".join(parts[:length])
            source = find_source(module, folders)
            if source is not None:
                yield Code(prefix + module, str(source))
