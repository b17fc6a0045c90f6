"""A folder that collects calls as they happen, from any number of threads and processes."""

from __future__ import annotations

import collections
import json
import os
import shutil
import tempfile
from pathlib import Path
from typing import Any, Mapping, NamedTuple

from trtcompat.dtypes import Array
from trtcompat.recording.calls import Call, Limits, Recording

_PAST_LIMIT = "calls past the limit"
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
        if not self._is_full() and len(os.listdir(self.folder / "calls")) < self.limits.calls:
            return True
        self._turn_away()
        return False

    def add(self, call: Call, started: int, arrays: Mapping[str, Array]) -> None:
        """`arrays` are by digest, and `started` is the time that orders the calls."""
        stored = {path.name: path.stat().st_size for path in self._whole_files("arrays")}
        fresh = {digest: array for digest, array in arrays.items() if digest not in stored}
        if sum(stored.values()) + sum(a.nbytes for a in fresh.values()) > self.limits.nbytes:
            self._turn_away()
            return
        for digest, array in fresh.items():
            self._write(f"arrays/{digest}", array)
        name = f"calls/{started:020}-{os.urandom(4).hex()}"
        self._write(name, json.dumps(call.to_json()).encode())

    def leave_out(self, what: str) -> None:
        with open(self.folder / "left-out", "a", encoding="ascii") as file:
            file.write(f"{json.dumps(what)}\n")

    def collect(self) -> Recording:
        """What has come so far. It can be read until the spool is removed."""
        calls = [Call.from_json(json.loads(p.read_bytes())) for p in self._whole_files("calls")]
        notes = self.folder / "left-out"
        lines = collections.Counter(notes.read_bytes().splitlines() if notes.exists() else ())
        left_out = {json.loads(line): count for line, count in lines.items()}
        # Calls that were under way together may all have been admitted.
        past_limit = left_out.pop(_PAST_LIMIT, 0) + len(calls[self.limits.calls :])
        if past_limit:
            limits = f"{self.limits.calls} calls or {self.limits.nbytes / 2**20:g} MiB"
            left_out[f"{_PAST_LIMIT} of {limits}"] = past_limit
        return Recording(
            calls[: self.limits.calls], self.limits, self._read, left_out, not past_limit
        )

    def remove(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)

    def _is_full(self) -> bool:
        return (self.folder / "full").exists()

    def _turn_away(self) -> None:
        (self.folder / "full").touch()
        self.leave_out(_PAST_LIMIT)

    def _read(self, digest: str) -> bytes:
        return (self.folder / "arrays" / digest).read_bytes()

    def _write(self, name: str, data: Any) -> None:
        partial = self.folder / os.urandom(8).hex()
        partial.write_bytes(data)
        partial.replace(self.folder / name)

    def _whole_files(self, kind: str) -> list[Path]:
        return sorted((self.folder / kind).iterdir())
