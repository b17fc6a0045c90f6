"""The rules. Each public module here defines one, named `rule`; there is no list to keep."""

from __future__ import annotations

import functools
import importlib
import pkgutil

from trtcompat.port.findings import Rule


@functools.lru_cache(maxsize=None)
def all_rules() -> tuple[Rule, ...]:
    names = (module.name for module in pkgutil.iter_modules(__path__) if module.name[0] != "_")
    found = (importlib.import_module(f"{__name__}.{name}").rule for name in names)
    return tuple(sorted(found, key=lambda rule: rule.code))


def named(name: str) -> Rule:
    return next(rule for rule in all_rules() if rule.name == name)


def enabled(memory: str) -> list[Rule]:
    return [rule for rule in all_rules() if rule.name != "pycuda" or memory == "cuda-python"]


@functools.lru_cache(maxsize=None)
def responsible_for(catalog_name: str) -> Rule:
    """The rule that rewrites a catalog name, or else the one that only reports it."""
    rewriting = (rule for rule in all_rules() if catalog_name in rule.rewriters)
    return next(rewriting, named("removed-name"))
