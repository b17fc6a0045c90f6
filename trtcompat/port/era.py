"""Tell from a script's source which TensorRT it was written for."""

from __future__ import annotations

import ast

from trtcompat.port.reading.module import Module, is_worth_reading
from trtcompat.port.reading.text import UnreadableError, parse
from trtcompat.port.writing import syntax

_EXPLICIT_BATCH = "NetworkDefinitionCreationFlag.EXPLICIT_BATCH"
_EXPLICIT_BATCH_MASK = 1


def written_for(module: Module) -> int | None:
    """The major version whose meanings a module expects, or None if nothing shows one."""
    newest = module.newest_possible
    if newest is not None and newest < 10:
        return min(newest, 8)  # 9 was a limited release with the API of 8
    if module.oldest_possible >= (8, 5):
        return 10
    flags = [network_flags(module, call) for call in module.calls_of("Builder.create_network")]
    if module.uses_of(_EXPLICIT_BATCH) or _EXPLICIT_BATCH_MASK in flags:
        return 8
    # 7 and 8 refused to parse ONNX into a network without flags, and 6 had no such builder call.
    parses_onnx = module.flow.calls_named("OnnxParser")
    if 0 in flags and parses_onnx and module.oldest_possible >= (8, 0):
        return 10
    return newest


def network_flags(module: Module, call: ast.Call) -> object:
    """What a `create_network` call is given, as far as the source shows it."""
    flags = syntax.argument(call, 0, "flags")
    if flags is None:
        return None if syntax.unpacks(call) else 0
    return module.constants.get(flags)


def infer(source: str) -> int | None:
    """`written_for`, from source code. Code that cannot be read shows no version."""
    if not is_worth_reading(source):
        return None
    try:
        return written_for(Module(source, parse(source), target=11))
    except (SyntaxError, UnreadableError, RecursionError):
        return None
