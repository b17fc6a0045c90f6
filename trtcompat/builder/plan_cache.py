"""Reusing a plan for as long as everything that went into it is the same."""

from __future__ import annotations

import contextlib
import hashlib
import logging
import os
import pickle
import tempfile
from pathlib import Path
from typing import IO, Any, Callable, Iterable, Iterator, Mapping, Sequence, TypeVar

import numpy as np

import trtcompat
from trtcompat.backends.library import Library
from trtcompat.builder.model import OnnxModel
from trtcompat.builder.options import BuildOptions
from trtcompat.builder.plan import build_plan, create_builder
from trtcompat.cache.store import Store, key_of
from trtcompat.cuda.provider import Provider
from trtcompat.errors import PlanError
from trtcompat.files import Source

Result = TypeVar("Result")

# Every other option is part of the key, so a new one cannot be forgotten.
_KEYED_APART = ("cache", "progress", "timing_cache", "calibration_cache", "configure")
_VARIABLES = ("NVIDIA_TF32_OVERRIDE",)

_log = logging.getLogger("trtcompat")


class _NoKeyError(Exception):
    """Something that goes into the plan cannot be compared with an earlier build's."""


def with_plan(
    use: Callable[[Any], Result],
    library: Library,
    model: Source,
    options: BuildOptions,
    provider: Provider | None,
    plugins: Sequence[str],
) -> Result:
    """Call `use` on the plan, built or cached. If it refuses a cached one, build another."""
    if not options.cache:
        return use(build_plan(library, model, **vars(options)))
    source, store = OnnxModel.read(model), Store(options.cache)
    with contextlib.ExitStack() as stack:
        given = dict(vars(options))
        if options.calibration is not None and _may_change(options.calibration):
            spool = stack.enter_context(tempfile.TemporaryFile())
            given["calibration"] = _Spooled(options.calibration, spool)
        try:
            recipe = key_of(
                _environment(library, provider, plugins),
                source.digest(),
                _plain({name: given[name] for name in given if name not in _KEYED_APART}),
                options.configure and _settings_made_by(options.configure, library),
            )
        except _NoKeyError as reason:
            _log.warning("Building without the cache, since %s.", reason)
            return use(build_plan(library, source, **given))

        def key() -> str:  # the build may write the calibration cache
            return key_of(recipe, _file_digest(options.calibration_cache))

        with store.locked(recipe):
            plan = store.read(key())
            if plan is not None:
                try:
                    return use(plan)
                except PlanError as error:
                    _log.warning("Building again, since the cached plan does not load. %s", error)
            plan = build_plan(library, source, **given)
            store.write(key(), plan)
    return use(plan)


def _environment(library: Library, provider: Provider | None, plugins: Sequence[str]) -> object:
    for path in plugins:
        if not os.path.isfile(path):
            raise _NoKeyError(f"the plugin library {path!r} is not given by its path")
    return (
        trtcompat.__version__,
        str(library),
        provider and (provider.device_name(), provider.memory_info()[1]),
        [_file_digest(path) for path in plugins],
        [os.environ.get(name) for name in _VARIABLES],
    )


def _file_digest(path: str | os.PathLike[str] | None) -> str | None:
    with contextlib.suppress(OSError):
        return None if path is None else hashlib.sha256(Path(path).read_bytes()).hexdigest()
    return "missing"


def _plain(value: Any) -> object:
    """Something whose repr is equal only for equal values, in any process."""
    if value is None or isinstance(value, (int, float, str)) or hasattr(type(value), "__members__"):
        return value
    if isinstance(value, Mapping):
        return sorted((str(name), _plain(item)) for name, item in value.items())
    if _is_array(value):
        array = _on_host(value)
        if not array.dtype.hasobject:
            content = np.ascontiguousarray(array).reshape(-1).view(np.uint8)
            return str(array.dtype), array.shape, hashlib.sha256(content.data).hexdigest()
    elif isinstance(value, (set, frozenset)):
        return sorted(map(_plain, value), key=repr)
    elif isinstance(value, (list, tuple, _Spooled)):
        return [_plain(item) for item in value]
    raise _NoKeyError(f"a {type(value).__name__} cannot be compared with an earlier build's")


def _is_array(value: object) -> bool:
    return hasattr(value, "__array__")


def _on_host(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {name: _on_host(item) for name, item in value.items()}
    if isinstance(value, (list, tuple)):
        return tuple(map(_on_host, value))
    if hasattr(value, "detach"):  # torch
        value = value.detach().cpu()
    elif hasattr(value, "__cuda_array_interface__") and hasattr(value, "get"):  # CuPy, pycuda
        value = value.get()
    return np.asarray(value) if _is_array(value) else value


def _may_change(batches: object) -> bool:
    """Whether a second pass might not give the same, as with a generator or a DataLoader."""
    whole = _is_array(batches) or isinstance(batches, (list, tuple, Mapping, str))
    return isinstance(batches, Iterable) and not whole


class _Spooled:
    """Batches, kept in a file to be read once for the key and again for the build."""

    def __init__(self, batches: Iterable[Any], file: IO[bytes]) -> None:
        self._file = file
        self._starts = []
        for batch in batches:
            self._starts.append(file.tell())
            pickle.dump(_on_host(batch), file, pickle.HIGHEST_PROTOCOL)

    def __iter__(self) -> Iterator[Any]:
        for start in self._starts:
            self._file.seek(start)
            yield pickle.load(self._file)


def _settings_made_by(configure: Callable[[Any], object], library: Library) -> list[object]:
    """A function cannot be compared with an earlier one, but what it does to a config can."""
    builder = create_builder(library)
    config = library.unpatched(builder).create_builder_config()
    settings: list[object] = []

    class Recorder:
        def __setattr__(self, name: str, value: object) -> None:
            settings.append((name, _plain(value)))
            setattr(config, name, value)

        def __getattr__(self, name: str) -> Any:
            member = getattr(config, name)

            def call(*arguments: object, **keywords: object) -> Any:
                settings.append((name, _plain(arguments), _plain(keywords)))
                return member(*arguments, **keywords)

            return call if callable(member) else member

    configure(Recorder())
    return settings
