"""Tell from a script's source which TensorRT it was written for."""

from __future__ import annotations

from trtcompat.port.reading.module import Module, is_worth_reading
from trtcompat.port.reading.text import UnreadableError, parse

_EXPLICIT_BATCH = "NetworkDefinitionCreationFlag.EXPLICIT_BATCH"


def written_for(module: Module) -> int | None:
    """The major version whose meanings a module expects, or None if nothing shows one."""
    newest = module.newest_possible
    if newest is None:
        return 10 if module.oldest_possible >= (8, 5) else None
    if newest == 10 and module.oldest_possible < (8, 5) and module.uses_of(_EXPLICIT_BATCH):
        return 8
    # 9 was a limited release with the API of 8.
    return 8 if newest == 9 else newest


def infer(source: str) -> int | None:
    """`written_for`, from source code. Code that cannot be read shows no version."""
    if not is_worth_reading(source):
        return None
    try:
        return written_for(Module(source, parse(source), target=11))
    except (SyntaxError, UnreadableError, RecursionError):
        return None
