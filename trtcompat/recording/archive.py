"""The file of a recording: a zip archive of `recording.json` and each array's raw bytes."""

from __future__ import annotations

import contextlib
import io
import json
import os
import zipfile
import zlib
from pathlib import Path
from typing import Iterator

from trtcompat.errors import InputError
from trtcompat.files import write_atomically
from trtcompat.recording.calls import Call, Limits, Recording

VERSION = 1

_INDEX = "recording.json"
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, KeyError, TypeError, ValueError)


def check_target(path: Path) -> None:
    """Before the program runs, which may take long."""
    if path.is_dir() or not os.access(path.parent, os.W_OK):
        raise InputError(
            f"Cannot record to {str(path)!r}. Name a file in a folder that exists and is writable."
        )
    if path.exists() and path.stat().st_size and not _is_recording(path):
        raise InputError(
            f"{str(path)!r} exists and is not a recording, so it will not be replaced. Name "
            "another file, as in: --record calls.rec script.py"
        )


def _is_recording(path: Path) -> bool:
    with contextlib.suppress(OSError, *_DAMAGE), zipfile.ZipFile(path) as archive:
        return _INDEX in archive.namelist()
    return False


def save(recording: Recording, path: Path) -> None:
    index = {
        "version": VERSION,
        "limits": recording.limits._asdict(),
        "complete": recording.complete,
        "left_out": recording.left_out,
        "calls": [call.to_json() for call in recording.calls],
    }
    digests = {str(tensor.digest): None for call in recording.calls for tensor in call.stored()}
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr(_INDEX, json.dumps(index, indent=1))
        for digest in digests:
            archive.writestr(digest, recording.read(digest))
    try:
        write_atomically(path, data.getbuffer())
    except OSError as error:
        raise InputError(f"Cannot write the recording {str(path)!r}: {error}.") from error


@contextlib.contextmanager
def opened(path: Path) -> Iterator[Recording]:
    with _reading(path):
        archive = zipfile.ZipFile(path)

    def read(name: str) -> bytes:
        with _reading(path):
            return archive.read(name)

    with archive:
        with _reading(path):
            index = json.loads(archive.read(_INDEX))
            if index["version"] > VERSION:
                raise InputError(
                    f"{str(path)!r} is a recording in format {index['version']}, and this "
                    f"trtcompat reads up to format {VERSION}. Upgrade trtcompat."
                )
            calls = [Call.from_json(call) for call in index["calls"]]
            for tensor in (tensor for call in calls for tensor in call.stored()):
                if archive.getinfo(str(tensor.digest)).file_size != tensor.nbytes:
                    raise ValueError(f"{tensor.name!r} has the wrong size")
            limits, left_out = Limits(**index["limits"]), dict(index["left_out"])
            recording = Recording(calls, limits, read, left_out, index["complete"])
        yield recording


@contextlib.contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except OSError as error:
        raise InputError(
            f"Cannot read the recording {str(path)!r}: {error.strerror or error}."
        ) from error
    except _DAMAGE as error:
        raise InputError(
            f"{str(path)!r} is not a whole recording ({error}). Copy it again as a binary file, "
            "or make one with: trtcompat run --record FILE script.py"
        ) from error
