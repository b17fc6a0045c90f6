"""Every public name and enum value of the real TensorRT modules, one JSON file a release."""

from __future__ import annotations

import functools
import json
from pathlib import Path
from typing import NamedTuple

VERSIONS = ("8.4", "8.5", "8.6", "10.0", "10.16", "11.4")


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
    return Surface(**json.loads(Path(__file__).with_name(f"{version}.json").read_bytes()))
