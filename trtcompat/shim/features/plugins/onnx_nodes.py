"""A missing stock plugin in a model that a script parses."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

from trtcompat.builder.model import OnnxModel
from trtcompat.builder.stock_plugins import with_standard_nodes
from trtcompat.errors import TrtCompatError
from trtcompat.shim import messages
from trtcompat.shim.core import Shim

_OWNER = "OnnxParser"


def apply(shim: Shim) -> None:
    if not shim.library.has(_OWNER):
        return
    parse_data, parse_file = (shim.to_wrap(_OWNER, name) for name in ("parse", "parse_from_file"))

    def replaced(model: OnnxModel) -> OnnxModel:
        try:
            return with_standard_nodes(model, shim.library)
        except TrtCompatError as error:
            messages.say_once(str(error))
            return model  # for TensorRT to refuse, since scripts go on to read its errors

    def parse(self: Any, model: bytes, path: str | None = None) -> object:
        if shim.state.scope.caller_era() is not None:
            data = model if isinstance(model, bytes) else bytes(memoryview(model))
            model = replaced(OnnxModel(data, Path(path) if path else None)).data
        return parse_data(self, model, path)

    def parse_from_file(self: Any, model: str) -> object:
        if shim.state.scope.caller_era() is not None and os.path.isfile(model):
            original = OnnxModel.read(model)
            if (changed := replaced(original)) is not original:
                return parse_data(self, changed.data, os.path.abspath(model))
        return parse_file(self, model)

    shim.override_all(_OWNER, parse, parse_from_file)
