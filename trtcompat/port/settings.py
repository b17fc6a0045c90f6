"""The `[tool.trtcompat]` table of `pyproject.toml`, and what the command line overrides."""

from __future__ import annotations

import difflib
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Collection

from trtcompat.catalog.releases import TARGETS
from trtcompat.errors import InputError
from trtcompat.port import rules

MEMORY_CHOICES = ("keep", "cuda-python")
_KEYS = ("target", "memory", "ignore", "exclude")


@dataclass(frozen=True)
class Settings:
    target: int = TARGETS[-1]
    memory: str = "keep"
    #: Codes and names of rules.
    ignore: frozenset[str] = frozenset()
    #: Patterns as in `.gitignore`, relative to `root`.
    exclude: tuple[str, ...] = ()
    root: Path | None = None
    show_handled: bool = False
    #: Of the handled names, show at least those behind the script's own version tests.
    show_guarded: bool = False
    #: Another file of the same run installs the shim, which then covers this one too.
    shim_nearby: bool = False


class Projects:
    """Finds the settings for a folder: those of the nearest `pyproject.toml` that has any."""

    def __init__(self) -> None:
        self._by_folder: dict[Path, Settings] = {}

    def settings_for(self, folder: Path) -> Settings:
        if folder not in self._by_folder:
            found = _read(folder / "pyproject.toml")
            is_top = folder.parent == folder
            self._by_folder[folder] = found or (
                Settings() if is_top else self.settings_for(folder.parent)
            )
        return self._by_folder[folder]


def rule_labels(labels: Collection[str], where: str) -> frozenset[str]:
    known = [label for rule in rules.all_rules() for label in (rule.code, rule.name)]
    for label in labels:
        _require_known(label, known, f"{where} names no rule")
    return frozenset(labels)


def _read(path: Path) -> Settings | None:
    table = _load_table(path)
    if table is None:
        return None
    where = f"[tool.trtcompat] in {path}"
    if not isinstance(table, dict):
        raise InputError(f"{where} must be a table.")
    for key in table:
        _require_known(key, _KEYS, f"{where} has an unknown key")
    target, memory = str(table.get("target", Settings.target)), table.get("memory", Settings.memory)
    _require_known(target, [str(number) for number in TARGETS], f"{where} has an unknown target")
    _require_known(str(memory), MEMORY_CHOICES, f"{where} has an unknown memory library")
    ignore = rule_labels(_strings(table, "ignore", where), f"`ignore` of {where}")
    return Settings(int(target), memory, ignore, _strings(table, "exclude", where), path.parent)


def _load_table(path: Path) -> Any:
    try:
        data = path.read_bytes()
    except (FileNotFoundError, NotADirectoryError, PermissionError):
        return None
    if b"trtcompat" not in data:
        return None
    if sys.version_info >= (3, 11):
        import tomllib
    else:
        import tomli as tomllib
    try:
        return tomllib.loads(data.decode("utf-8-sig")).get("tool", {}).get("trtcompat")
    except ValueError as error:
        raise InputError(f"{path} is not valid TOML in UTF-8: {error}") from None


def _strings(table: dict[str, Any], key: str, where: str) -> tuple[str, ...]:
    value = table.get(key, [])
    if not isinstance(value, list) or not all(isinstance(item, str) for item in value):
        raise InputError(f"`{key}` of {where} must be a list of strings, not {value!r}.")
    return tuple(value)


def _require_known(value: str, known: Collection[str], complaint: str) -> None:
    if value not in known:
        close = difflib.get_close_matches(value, known, n=1)
        cure = f"Did you mean {close[0]!r}?" if close else f"Choose from {', '.join(known)}."
        raise InputError(f"{complaint}: {value!r}. {cure}")
