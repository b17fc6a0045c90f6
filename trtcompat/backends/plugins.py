"""Registering TensorRT's stock plugins and the user's own libraries."""

from __future__ import annotations

import ctypes
import os
from typing import Iterable

from trtcompat.backends.library import Library
from trtcompat.errors import SetupError


def plugin_paths(plugins: Iterable[str | os.PathLike[str]] | str | os.PathLike[str]) -> list[str]:
    """Absolute where the file exists. The loader searches its own path for any other name."""
    listed = [plugins] if isinstance(plugins, (str, os.PathLike)) else plugins
    return [os.path.abspath(path) if os.path.exists(path) else os.fspath(path) for path in listed]


def load_plugins(library: Library, paths: Iterable[str] = ()) -> None:
    """Both steps are harmless when repeated."""
    if library.has("init_libnvinfer_plugins"):
        library.trt.init_libnvinfer_plugins(library.log.logger, "")
    for path in plugin_paths(paths):
        _load_library(library, path)


def _load_library(library: Library, path: str) -> None:
    try:
        # Most libraries register their plugins as they load, and ctypes never unloads them.
        # With winmode=0, as in NVIDIA's loader, Windows finds the library's own DLLs on PATH.
        loaded = ctypes.CDLL(path, mode=ctypes.RTLD_GLOBAL, winmode=0)
    except OSError as error:
        raise SetupError(
            f"Cannot load the plugin library {path!r}: {error}. Check the path; a library "
            f"compiled for another major version must be rebuilt against {library}."
        ) from error
    lists_its_plugins = hasattr(loaded, "getCreators") or hasattr(loaded, "getPluginCreators")
    if lists_its_plugins and library.has("IPluginRegistry.load_library"):
        with library.log.capture():  # a second load is logged as an error
            library.unpatched(library.trt.get_plugin_registry()).load_library(path)


def is_registered(library: Library, name: str, version: str) -> bool:
    """Whether TensorRT has a plugin, counting stock ones that nobody has asked it to load."""
    if (name, version) not in registered_plugins(library):  # the user's own may bear a stock name
        load_plugins(library)
    return (name, version) in registered_plugins(library)


def registered_plugins(library: Library) -> set[tuple[str, str]]:
    """Names and versions. Asking TensorRT for one that is missing would log an error."""
    registry = library.unpatched(library.trt.get_plugin_registry())
    lists_all = library.has("IPluginRegistry.all_creators")
    creators = registry.all_creators if lists_all else registry.plugin_creator_list
    return {(creator.name, creator.plugin_version) for creator in creators}
