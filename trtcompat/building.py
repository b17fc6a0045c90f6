"""From an ONNX model to a loaded engine."""

from __future__ import annotations

import functools
from dataclasses import dataclass
from typing import Any

from trtcompat.backends.plugins import plugin_paths
from trtcompat.builder.options import BuildOptions
from trtcompat.builder.plan_cache import with_plan
from trtcompat.engine import Engine
from trtcompat.files import Source
from trtcompat.keywords import keywords_of, options_among
from trtcompat.loading import LoadOptions, start


@dataclass
class _Options(LoadOptions, BuildOptions):
    __doc__ = f"{BuildOptions.__doc__}{LoadOptions.__doc__}"


@keywords_of(_Options)
def build(model: Source, **options: Any) -> Engine:
    """Build an engine from an ONNX model, given as a path or bytes."""
    given = vars(_Options(**options))
    # Every option is checked before the build, which may take minutes.
    building = BuildOptions(**options_among(BuildOptions, given))
    loading = LoadOptions(**options_among(LoadOptions, given))
    loading.allow_host_code |= building.version_compatible  # the runtime that we embed ourselves
    library, provider = start(loading)
    load = functools.partial(Engine, options=loading)
    with provider.context.active():
        return with_plan(load, library, model, building, provider, plugin_paths(loading.plugins))
