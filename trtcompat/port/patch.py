"""The changes to files as one patch, byte for byte, for `git apply` and `patch -p0`."""

from __future__ import annotations

import difflib
import io
import os
import re
from typing import Iterator, Sequence

from trtcompat.port.results import FileResult

_NO_NEWLINE = b"\n\\ No newline at end of file\n"


def hunks(old: bytes, new: bytes) -> bytes:
    before, after = (io.BytesIO(data).readlines() for data in (old, new))
    lines = list(difflib.diff_bytes(difflib.unified_diff, before, after))[2:]
    return b"".join(line if line.endswith(b"\n") else line + _NO_NEWLINE for line in lines)


def of_files(results: Sequence[FileResult]) -> Iterator[bytes]:
    """git drops the first folder of each path, unless the first file is in no folder."""
    named = [(os.path.relpath(result.path).replace(os.sep, "/"), result) for result in results]
    named.sort(key=lambda pair: "/" in pair[0])
    prefix = "./" if named and "/" in named[0][0] else ""
    for path, result in named:
        name = _quoted(os.fsencode(prefix + path))
        old = name if os.path.exists(result.path) else b"/dev/null"
        yield b"--- %s\n+++ %s\n%s" % (old, name, result.hunks)


def _quoted(name: bytes) -> bytes:
    escaped = re.sub(rb'[\x00-\x1f"\\\x7f]', lambda found: b"\\%03o" % ord(found[0]), name)
    return name + b"\t" * (b" " in name) if escaped == name else b'"%s"' % escaped
