"""Every public name and enum value of the real TensorRT modules, one JSON file a release."""

from __future__ import annotations

import functools
import json
from pathlib import Path
from typing import NamedTuple

from trtcompat import catalog
from trtcompat.catalog.releases import MAJORS, RELEASES

VERSIONS = tuple(name for name, release in RELEASES.items() if release.simulated)


class Surface(NamedTuple):
    version: str
    module: list[str]
    classes: dict[str, list[str]]  # with inherited members
    enums: dict[str, dict[str, int]]  # nested ones have dotted names

    def has(self, dotted_name: str) -> bool:
        owner, _, name = dotted_name.rpartition(".")
        owners = {"": self.module, **self.classes, **self.enums}
        return name in owners.get(owner, ())


@functools.lru_cache(maxsize=None)
def load(version: str) -> Surface:
    """A release without a file has the names of the one before it, as the catalog changes them."""
    path = Path(__file__).with_name(f"{version}.json")
    if path.exists():
        return Surface(**json.loads(path.read_bytes()))
    major, before = int(version.split(".")[0]), load(VERSIONS[VERSIONS.index(version) - 1])

    def new_name(owner: str, name: str) -> str | None:
        change = catalog.find(owner, name)
        is_gone = change and change.kind is catalog.Kind.REMOVED and change.gone_in == major
        return change.renamed_to if change and is_gone else name

    def kept(owner: str, names: list[str]) -> list[str]:
        return sorted({new_name(owner, name) or "" for name in names} - {""})

    classes = {owner: kept(owner, names) for owner, names in before.classes.items()}
    return Surface(MAJORS[major].last, kept(catalog.MODULE, before.module), classes, before.enums)
