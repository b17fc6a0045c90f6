"""From an ONNX model to a loaded engine."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from trtcompat.builder import build_plan
from trtcompat.builder.options import BuildOptions
from trtcompat.engine import Engine, load
from trtcompat.files import Source
from trtcompat.keywords import keywords_of, options_among
from trtcompat.loading import LoadOptions, start


@dataclass
class _Options(LoadOptions, BuildOptions):
    __doc__ = f"{BuildOptions.__doc__}{LoadOptions.__doc__}"


@keywords_of(_Options)
def build(model: Source, **options: Any) -> Engine:
    """Build an engine from an ONNX model, given as a path or bytes."""
    checked = _Options(**options)  # before the build, which may take minutes
    library, provider = start(checked)
    with provider.context.active():
        plan = build_plan(library, model, **options_among(BuildOptions, options))
    return load(plan, **options_among(LoadOptions, vars(checked)))
