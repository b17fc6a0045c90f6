"""Turn the paths on the command line into the files to read."""

from __future__ import annotations

import contextlib
import functools
import itertools
import os
from pathlib import Path
from typing import Iterator, NamedTuple, Sequence

from trtcompat.errors import InputError
from trtcompat.port.settings import Projects, Settings
from trtcompat.written_for import files

SUFFIXES = (".py", ".pyw", ".ipynb")
_NEVER_ENTERED = frozenset(
    {
        ".eggs",
        ".git",
        ".hg",
        ".ipynb_checkpoints",
        ".nox",
        ".svn",
        ".tox",
        ".venv",
        "__pycache__",
        "dist-packages",
        "node_modules",
        "site-packages",
    }
)


class Job(NamedTuple):
    #: As the user would write it.
    path: str
    settings: Settings
    #: Named on the command line, rather than found in a folder.
    is_named: bool
    #: The folder on the command line in which it was found.
    found_in: str = ""


class _Patterns:
    """Patterns as in `.gitignore`, which count from a folder."""

    def __init__(self, folder: Path, lines: Sequence[str], origin: Path) -> None:
        from pathspec import GitIgnoreSpec

        self._folder = folder
        try:
            self._spec = GitIgnoreSpec.from_lines(lines)
        except ValueError as error:
            raise InputError(f"{origin} has a pattern that cannot be read: {error}") from None

    def verdict(self, path: Path, is_folder: bool) -> bool | None:
        """True to leave the path out, False to keep it, None if no pattern matches."""
        relative = path.relative_to(self._folder).as_posix()
        return self._spec.check_file(relative + "/" * is_folder).include


def find_jobs(paths: Sequence[str]) -> list[Job]:
    """List each file once. `exclude` holds for named files too, as pre-commit names them all."""
    missing = [path for path in paths if not os.path.exists(path)]
    if missing:
        raise InputError(f"No such file or folder: {', '.join(map(repr, missing))}.")
    projects = Projects()
    jobs: dict[str, Job] = {}
    for given in paths:
        is_named = not os.path.isdir(given)
        for path in [given] if is_named else _walk(given, _inherited(Path(os.path.abspath(given)))):
            absolute = Path(os.path.abspath(path))
            settings = projects.settings_for(absolute.parent)
            if not _is_excluded(absolute, settings):
                job = Job(path, settings, is_named, "" if is_named else given)
                jobs.setdefault(os.path.realpath(path), job)
    return list(jobs.values())


def by_project(jobs: Sequence[Job]) -> dict[str, dict[str, Job]]:
    """The jobs by the folder of their project, and then by their real paths."""
    paths = [os.path.realpath(job.path) for job in jobs]
    starts = [job.found_in or os.path.dirname(path) for job, path in zip(jobs, paths)]
    roots = {start: _root(Path(start).resolve()) for start in set(starts)}
    # A project inside one that is read anyway is a part of it.
    whole = {root for root in roots.values() if not files.is_shared(root)}
    for start, root in roots.items():
        roots[start] = next((above for above in reversed(root.parents) if above in whole), root)
    found: dict[str, dict[str, Job]] = {}
    for job, path, start in zip(jobs, paths, starts):
        found.setdefault(str(roots[start]), {})[path] = job
    return found


def files_of_project(root: str) -> list[str]:
    """Of a folder such as the home folder, only the files that are directly in it."""
    try:
        if files.is_shared(Path(root)):
            return [str(path) for path in Path(root).glob("*.py") if path.is_file()]
        return list(_walk(root, _inherited(Path(root)), is_asked_for=False))
    except (InputError, OSError):
        return []


def any_files(root: str, suffixes: tuple[str, ...]) -> Iterator[str]:
    """Models are seldom committed, so this looks in the folders that git ignores too."""
    folders, room = [root], files.MAX_ENTRIES
    is_deep = not files.is_shared(Path(root))
    for folder in folders:
        with contextlib.suppress(OSError), os.scandir(folder) as listing:
            for entry in sorted(itertools.islice(listing, room), key=lambda entry: entry.name):
                room -= 1
                if entry.is_dir(follow_symlinks=False):
                    folders += [entry.path] if is_deep and not _is_foreign(entry) else []
                elif entry.name.endswith(suffixes):
                    yield entry.path


def _root(folder: Path) -> Path:
    root = files.evidence_root(folder)
    while (root / "__init__.py").exists() and not files.is_project(root):
        if files.is_shared(root.parent):
            break
        root = root.parent
    return root


def _walk(folder: str, ignored: list[_Patterns], *, is_asked_for: bool = True) -> Iterator[str]:
    absolute = Path(os.path.abspath(folder))
    ignored = [*_patterns_in(absolute, ".gitignore"), *ignored]
    try:
        with os.scandir(folder) as listing:
            entries = sorted(listing, key=lambda entry: entry.name)
    except OSError as error:
        if not is_asked_for:
            return
        raise InputError(f"Cannot list {folder!r}: {error.strerror}.") from None
    for entry in entries:
        is_folder = entry.is_dir(follow_symlinks=False)
        verdicts = (patterns.verdict(absolute / entry.name, is_folder) for patterns in ignored)
        if next((verdict for verdict in verdicts if verdict is not None), False):
            continue
        path = entry.name if folder == os.curdir else entry.path
        if is_folder and not _is_foreign(entry):
            yield from _walk(path, ignored, is_asked_for=is_asked_for)
        elif entry.is_file(follow_symlinks=False) and entry.name.lower().endswith(SUFFIXES):
            yield path


def _is_foreign(folder: os.DirEntry[str]) -> bool:
    """Whether a folder holds an environment or a tool's files, rather than the user's code."""
    markers = (os.path.join(folder.path, name) for name in ("pyvenv.cfg", "conda-meta"))
    return folder.name in _NEVER_ENTERED or any(map(os.path.exists, markers))


def _inherited(folder: Path) -> list[_Patterns]:
    """What the repository around a folder ignores, nearest first."""
    top = next((above for above in (folder, *folder.parents) if (above / ".git").exists()), None)
    if top is None:
        return []
    between = list(folder.parents)[: len(folder.parts) - len(top.parts)]
    found = [patterns for above in between for patterns in _patterns_in(above, ".gitignore")]
    found += _patterns_in(top, ".git/info/exclude")
    # Naming an ignored folder is asking for what is in it.
    return [patterns for patterns in found if folder == top or not patterns.verdict(folder, True)]


def _patterns_in(folder: Path, name: str) -> list[_Patterns]:
    try:
        lines = (folder / name).read_text("utf-8-sig", errors="replace").splitlines()
    except OSError:
        return []
    return [_Patterns(folder, lines, folder / name)]


def _is_excluded(path: Path, settings: Settings) -> bool:
    if not settings.exclude or settings.root is None:
        return False
    return bool(_exclusions(settings.root, settings.exclude).verdict(path, False))


@functools.lru_cache(maxsize=None)
def _exclusions(root: Path, patterns: tuple[str, ...]) -> _Patterns:
    return _Patterns(root, patterns, root / "pyproject.toml")
