"""Write the files of a project, and the module of helpers that they import."""

from __future__ import annotations

import os
import zlib
from collections import defaultdict
from pathlib import Path

from trtcompat.files import write_atomically
from trtcompat.port.documents import Script
from trtcompat.port.processing import Mode, with_change
from trtcompat.port.results import FileResult
from trtcompat.port.writing import helpers


def with_helper_modules(results: list[FileResult], mode: Mode) -> list[FileResult]:
    """Save each module of helpers first. Without it, the files that import it stay as they are."""
    users: dict[str, list[FileResult]] = defaultdict(list)
    for result in results:
        if result.shared_helpers:
            users[result.helper_module].append(result)
    made = []
    for path, importing in users.items():
        shown = path if os.path.isabs(importing[0].path) else os.path.relpath(path)
        home = _extend(shown, [h for result in importing for h in result.shared_helpers], mode)
        if home is None:
            continue
        is_new = not os.path.exists(path)
        made.append(save(home))
        if made[-1].problem:
            for result in importing:
                result.unsaved, result.is_changed = None, False
                result.problem = f"was left as it is, because it needs {shown}"
        elif is_new and mode is Mode.WRITE and hasattr(os, "geteuid") and os.geteuid() == 0:
            # In a container, root would otherwise own a file in the user's checkout.
            folder = os.stat(os.path.dirname(path))
            os.chown(path, folder.st_uid, folder.st_gid)
    return made + results


def _extend(path: str, wanted: list[helpers.Helper], mode: Mode) -> FileResult | None:
    old = Path(path).read_bytes() if os.path.exists(path) else None
    script = Script(old or b"")
    new = script.encode(helpers.module_with(wanted, script.code))
    return (
        None
        if new == old
        else with_change(FileResult(path, is_changed=True, holds_helpers=True), old, new, mode)
    )


def save(result: FileResult) -> FileResult:
    """Write what a result has waiting, unless the file has changed since it was read."""
    unsaved, result.unsaved = result.unsaved, None
    if unsaved is None:
        return result
    try:
        if unsaved.checksum_of_old is not None:
            if zlib.crc32(Path(result.path).read_bytes()) != unsaved.checksum_of_old:
                return FileResult(result.path, problem="was changed by something else meanwhile")
            if not os.access(result.path, os.W_OK):
                return FileResult(result.path, problem="is read-only")
        write_atomically(result.path, zlib.decompress(unsaved.compressed))
    except OSError as error:
        return FileResult(result.path, problem=f"cannot be saved: {error.strerror}")
    return result
