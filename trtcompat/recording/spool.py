"""A folder that collects calls as they happen, from any number of threads and processes."""

from __future__ import annotations

import collections
import json
import os
import shutil
import tempfile
from pathlib import Path
from typing import Any, Mapping, NamedTuple

import numpy as np

from trtcompat.dtypes import Array
from trtcompat.recording.calls import Call, Limits, Recording

# Files that only grow: by the new bytes of each call, a byte for each call past a limit, and a
# line for anything else that is left out.
_LEDGER, _TURNED_AWAY, _LEFT_OUT = "ledger", "turned-away", "left-out"
_VARIABLE = "TRTCOMPAT_CHILD_SPOOL"


class Spool(NamedTuple):
    """All its state is in the folder, so a copy in another process is as good."""

    folder: Path
    limits: Limits

    @classmethod
    def create(cls, limits: Limits) -> Spool:
        spool = cls(Path(tempfile.mkdtemp(prefix="trtcompat-calls-")), limits)
        for name in ("arrays", "calls"):
            (spool.folder / name).mkdir()
        for name in (_LEDGER, _TURNED_AWAY, _LEFT_OUT):
            (spool.folder / name).touch()
        return spool

    @classmethod
    def inherited(cls) -> Spool | None:
        if _VARIABLE not in os.environ:
            return None
        folder, limits = json.loads(os.environ[_VARIABLE])
        return cls(Path(folder), Limits(*limits))

    def bequeath(self) -> None:
        """To the processes that this one starts from now on."""
        os.environ[_VARIABLE] = json.dumps([str(self.folder), self.limits])

    def admits_call(self) -> bool:
        """If not, the call is counted as left out."""
        if not self._size(_TURNED_AWAY) and len(self._ledger()) < self.limits.calls:
            return True
        self._append(_TURNED_AWAY, b".")
        return False

    def add(self, call: Call, started: int, arrays: Mapping[str, Array]) -> None:
        """`arrays` are by digest, and `started` is the time that orders the calls."""
        fresh = {d: a for d, a in arrays.items() if not (self.folder / "arrays" / d).exists()}
        nbytes = sum(array.nbytes for array in fresh.values())
        if self._ledger().sum() + nbytes > self.limits.nbytes:
            self._append(_TURNED_AWAY, b".")
            return
        self._append(_LEDGER, np.int64(nbytes).tobytes())
        for digest, array in fresh.items():
            self._write(f"arrays/{digest}", array)
        name = f"calls/{started:020}-{os.urandom(4).hex()}"
        self._write(name, json.dumps(call.to_json()).encode())

    def leave_out(self, what: str) -> None:
        self._append(_LEFT_OUT, f"{json.dumps(what)}\n".encode())

    def collect(self) -> Recording:
        """What has come so far. It can be read until the spool is removed."""
        paths = sorted((self.folder / "calls").iterdir())
        calls = [Call.from_json(json.loads(path.read_bytes())) for path in paths]
        lines = collections.Counter((self.folder / _LEFT_OUT).read_bytes().splitlines())
        left_out = {json.loads(line): count for line, count in lines.items()}
        # Calls that were under way together may all have been admitted.
        past_limit = self._size(_TURNED_AWAY) + len(calls[self.limits.calls :])
        if past_limit:
            limits = f"{self.limits.calls} calls or {self.limits.nbytes / 2**20:g} MiB"
            left_out[f"calls past the limit of {limits}"] = past_limit
        return Recording(
            calls[: self.limits.calls], self.limits, self._read, left_out, not past_limit
        )

    def remove(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)

    def _ledger(self) -> Array:
        return np.fromfile(self.folder / _LEDGER, np.int64)

    def _size(self, name: str) -> int:
        return (self.folder / name).stat().st_size

    def _append(self, name: str, data: bytes) -> None:
        with open(self.folder / name, "ab") as file:
            file.write(data)

    def _read(self, digest: str) -> bytes:
        return (self.folder / "arrays" / digest).read_bytes()

    def _write(self, name: str, data: Any) -> None:
        partial = self.folder / os.urandom(8).hex()
        partial.write_bytes(data)
        partial.replace(self.folder / name)
