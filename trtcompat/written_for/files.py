"""Finding a project, its files and the modules that they import."""

from __future__ import annotations

import collections
import difflib
import importlib.util
import itertools
import os
import re
import sys
import tempfile
from pathlib import Path
from typing import Any, Iterator, Sequence

from trtcompat.errors import InputError

#: Past this many files and folders, a project's deeper folders are not searched for evidence.
MAX_ENTRIES = 200_000
MAX_FILE_BYTES = 16 << 20
SETTING = "written-for"

_PROJECT_MARKS = ("pyproject.toml", "setup.py", "setup.cfg", ".git")
_PIN_FILES = ("requirements.txt", "environment.yml", "Dockerfile")
_ENVIRONMENT_MARKS = ("pyvenv.cfg", "conda-meta")
# A first sieve, since a project may hold a data set.
_MAY_BE_EVIDENCE = re.compile(
    r"\.(pyw?|ipynb|toml|cfg|ya?ml|lock)$|requirements|constraints|(er|pip)file"
)
_NOT_THE_USERS = {"__pycache__", "dist-packages", "node_modules", "site-packages"}


def project_around(folder: Path) -> Path:
    """The nearest folder that is marked as a project, or else the folder itself."""
    return next(filter(is_project, (folder, *folder.parents)), folder)


def is_project(folder: Path) -> bool:
    return any(os.path.exists(folder / mark) for mark in _PROJECT_MARKS)


def evidence_root(folder: Path) -> Path:
    """`project_around`, where a project without a mark may also be known by its requirements."""
    root = project_around(folder)
    if not is_shared(root) and is_project(root):
        return root
    above = itertools.takewhile(lambda other: not is_shared(other), (folder, *folder.parents))
    pinned = (other for other in above if any(os.path.exists(other / name) for name in _PIN_FILES))
    return next(pinned, folder)


def is_shared(folder: Path) -> bool:
    """Whether a folder collects scripts that have nothing to do with each other."""
    home = Path(os.path.expanduser("~")).resolve()
    shared = (home, home / "Desktop", home / "Downloads", Path(tempfile.gettempdir()).resolve())
    return folder in shared or folder == folder.parent


def walk(root: Path) -> Iterator[Path]:
    """A project's code and settings, nearest first, without environments and nested projects."""
    if root.is_file():
        yield root
    deep = not is_shared(root)
    folders, room = collections.deque([root]), MAX_ENTRIES
    while folders and room > 0:
        folder = folders.popleft()
        try:
            with os.scandir(folder) as listing:
                entries = sorted(itertools.islice(listing, room), key=lambda entry: entry.name)
        except OSError:
            continue
        if folder != root and any(_marks_another_project(entry.name) for entry in entries):
            continue
        room -= len(entries)
        for entry in entries:
            if entry.is_dir(follow_symlinks=False):
                folders += [Path(entry.path)] if deep and _may_be_the_users(entry.name) else []
            elif _MAY_BE_EVIDENCE.search(entry.name.lower()) or folder.name == "requirements":
                yield Path(entry.path)


def _marks_another_project(name: str) -> bool:
    return name in _PROJECT_MARKS or name in _ENVIRONMENT_MARKS or name.endswith(".dist-info")


def _may_be_the_users(folder: str) -> bool:
    is_hidden = folder.startswith(".") and folder != ".devcontainer"
    return not is_hidden and folder not in _NOT_THE_USERS


def read_bytes(path: Path) -> bytes:
    """Nothing for a file that cannot be read, which is then no evidence."""
    try:
        is_readable = path.is_file() and path.stat().st_size <= MAX_FILE_BYTES
        return path.read_bytes() if is_readable else b""
    except OSError:
        return b""


def load_toml(path: Path, *, mentioning: bytes) -> dict[str, Any]:
    """Empty unless the file holds a word, so that a fault in another tool's file stops nothing."""
    data = read_bytes(path)
    if mentioning not in data.lower():
        return {}
    if sys.version_info >= (3, 11):
        import tomllib
    else:
        import tomli as tomllib
    try:
        return tomllib.loads(data.decode("utf-8-sig"))
    except ValueError as error:
        raise InputError(f"{path} is not valid TOML in UTF-8: {error}") from None


def settings_table(pyproject: Path) -> dict[str, Any] | None:
    """The `[tool.trtcompat]` table of a pyproject.toml, if it has one."""
    tools = load_toml(pyproject, mentioning=b"trtcompat").get("tool")
    table = tools.get("trtcompat") if isinstance(tools, dict) else None
    if table is not None and not isinstance(table, dict):
        raise InputError(f"[tool.trtcompat] in {pyproject} must be a table.")
    for key in difflib.get_close_matches(SETTING, table or ()):
        if key != SETTING:
            raise InputError(f"[tool.trtcompat] in {pyproject} has {key!r}. Spell it {SETTING}.")
    return table


def find_source(module: str, folders: Sequence[Path] | None = None) -> Path | None:
    """The file of a module, looked for under `folders` or wherever `import` would look."""
    top, *inner = module.split(".")
    if folders is None:
        folders = [*map(Path, sys.path), *_editable_folders(top)]
    for folder in folders:
        stem = folder.joinpath(top, *inner)
        for path in (stem / "__init__.py", stem.parent / f"{stem.name}.py"):
            if os.path.isfile(path):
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
