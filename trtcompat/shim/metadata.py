"""Answering covered code that looks for TensorRT's package, as `trt.__version__` answers it.

An exporter that does not find the package, or not the version that it wants, runs `pip install`
over a TensorRT that works.
"""

from __future__ import annotations

import importlib
import re
import sys
from types import ModuleType
from typing import Any, Iterable, Iterator

from trtcompat.shim.importing import ImportHook, remove_finder
from trtcompat.shim.patching import Patcher
from trtcompat.shim.scope import Scope

_NAMES = re.compile(r"(nvidia[-_.])?tensorrt([-_.]cu\d+)?", re.IGNORECASE)


def install(hook: ImportHook, patcher: Patcher, scope: Scope) -> None:
    finder = _Finder(scope)
    sys.meta_path.insert(0, finder)
    patcher.on_undo(remove_finder, finder)
    hook.after_import("pkg_resources", lambda module: _patch_pkg_resources(module, patcher, scope))


def _version_for(name: str, scope: Scope) -> str | None:
    """None unless the name is TensorRT's, the caller is covered, and there is a TensorRT."""
    if not _NAMES.fullmatch(name):
        return None
    try:  # first, since whether a library is covered depends on the installed version
        version: str = importlib.import_module("tensorrt").__version__
    except (ImportError, AttributeError):
        return None
    return None if scope.caller_written_for() is None else version


class _Finder:
    """`importlib.metadata` asks each finder of `sys.meta_path` in turn."""

    def __init__(self, scope: Scope) -> None:
        self._scope = scope

    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        return None

    def find_distributions(self, context: Any) -> Iterator[object]:
        from importlib import metadata

        if context.path is not sys.path or not (context.name or self._scope.caller_written_for()):
            return
        name = context.name or "tensorrt"
        version = _version_for(name, self._scope)
        real = metadata.MetadataPathFinder().find_distributions(type(context)(name=name))
        if version is None or any(found.version == version for found in real):
            return

        class Distribution(metadata.Distribution):
            def read_text(self, filename: str) -> str | None:
                text = f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"
                return text if filename == "METADATA" else None

            def locate_file(self, path: Any) -> Any:
                return path

        yield Distribution()


def _patch_pkg_resources(module: ModuleType, patcher: Patcher, scope: Scope) -> None:
    """`get_distribution` goes through `find`, and `require` through `resolve`."""
    find_natively, resolve_natively = module.WorkingSet.find, module.WorkingSet.resolve

    def ours(requirement: Any) -> object:
        version = _version_for(requirement.project_name, scope)
        if version is None:
            return None
        found = module.Distribution(sys.prefix, None, requirement.project_name, version)
        found.activate = lambda *args, **kwargs: None  # there is nothing to put on `sys.path`
        if found not in requirement:
            raise module.VersionConflict(found, requirement)
        return found

    def find(self: object, req: object) -> object:
        return ours(req) or find_natively(self, req)

    def resolve(self: object, requirements: Iterable[object], *args: Any, **kwargs: Any) -> object:
        answers = [(requirement, ours(requirement)) for requirement in requirements]
        others = [requirement for requirement, found in answers if found is None]
        resolved = resolve_natively(self, others, *args, **kwargs)
        return [*(found for _, found in answers if found is not None), *resolved]

    patcher.set(module.WorkingSet, "find", find)
    patcher.set(module.WorkingSet, "resolve", resolve)
