"""The `[tool.trtcompat]` table of `pyproject.toml`, and what the command line overrides."""

from __future__ import annotations

import difflib
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Collection

from trtcompat.catalog import Version
from trtcompat.catalog.releases import TARGETS
from trtcompat.errors import InputError
from trtcompat.port import rules
from trtcompat.written_for import Decision, settings_table

MEMORY_CHOICES = ("keep", "cuda-python")
_KEYS = ("target", "oldest", "written-for", "memory", "ignore", "exclude")


@dataclass(frozen=True)
class Settings:
    target: int = TARGETS[-1]
    #: The ported code has to keep running on this release.
    oldest: Version | None = None
    #: The option as given. `trtcompat.written_for` reads the setting itself.
    written_for: str | None = None
    memory: str = "keep"
    #: Codes and names of rules.
    ignore: frozenset[str] = frozenset()
    #: Patterns as in `.gitignore`, relative to `root`.
    exclude: tuple[str, ...] = ()
    root: Path | None = None
    show_handled: bool = False
    #: Of the handled names, show at least those behind the script's own version tests.
    show_guarded: bool = False

    def __post_init__(self) -> None:
        if self.oldest and self.oldest[0] > self.target:
            raise InputError(
                f"The oldest version to keep, {self.oldest[0]}, is above the target, {self.target}."
            )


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


def release(given: object, where: str) -> Version:
    """(8, 6) for "8.6", and (10, 0) for 10."""
    parsed = Decision.parse(given, where)
    return parsed.major, int(parsed.release.split(".")[1]) if parsed.release else 0


def _read(path: Path) -> Settings | None:
    table = settings_table(path)
    if table is None:
        return None
    where = f"[tool.trtcompat] in {path}"
    for key in table:
        _require_known(key, _KEYS, f"{where} has an unknown key")
    target, memory = str(table.get("target", Settings.target)), table.get("memory", Settings.memory)
    _require_known(target, [str(number) for number in TARGETS], f"{where} has an unknown target")
    _require_known(str(memory), MEMORY_CHOICES, f"{where} has an unknown memory library")
    ignore = rule_labels(_strings(table, "ignore", where), f"`ignore` of {where}")
    return Settings(
        target=int(target),
        oldest=release(table["oldest"], f"`oldest` of {where}") if "oldest" in table else None,
        memory=memory,
        ignore=ignore,
        exclude=_strings(table, "exclude", where),
        root=path.parent,
    )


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
