"""Collecting calls as they happen, from any number of threads and processes."""

from __future__ import annotations

import collections
import json
import os
from typing import Any, Mapping, Sequence

from trtcompat.dtypes import Array
from trtcompat.errors import InputError
from trtcompat.recording.calls import Call, Limits, Recording
from trtcompat.recording.shared_file import Extent, Journal, SharedFile

_VARIABLE = "TRTCOMPAT_CHILD_SPOOL"


class Spool:
    """All its state is in its files, so a copy in another process is as good."""

    def __init__(self, limits: Limits, addresses: Sequence[Any] = (None,) * 4) -> None:
        self.limits = limits
        self._calls, self._left_out = map(Journal, addresses[:2])
        self._arrays, self._turned_away = map(SharedFile, addresses[2:])  # the last, a byte a call
        self._files = self._calls, self._left_out, self._arrays, self._turned_away
        # What has been read of the calls. Threads that read at once only store the same again.
        self._entries: dict[int, Any] = {}
        self._extents: dict[str, list[Extent]] = {}
        self._read_to = 0

    @classmethod
    def inherited(cls) -> Spool | None:
        if _VARIABLE not in os.environ:
            return None
        limits, addresses = json.loads(os.environ[_VARIABLE])
        return cls(Limits(*limits), addresses)

    def bequeath(self) -> None:
        """To the processes that this one starts from now on."""
        os.environ[_VARIABLE] = json.dumps([self.limits, [file.address for file in self._files]])

    def admits_call(self) -> bool:
        """If not, the call is counted as left out."""
        if not self._turned_away.size():
            self._catch_up()
            if len(self._entries) < self.limits.calls:
                return True
        self._turned_away.append(b".")
        return False

    def add(self, call: Call, started: int, arrays: Mapping[str, Array]) -> None:
        """`arrays` are bytes by their digest, and `started` is the time that orders the calls."""
        self._catch_up()
        fresh = {digest: array for digest, array in arrays.items() if digest not in self._extents}
        if self._arrays.size() + sum(array.nbytes for array in fresh.values()) > self.limits.nbytes:
            self._turned_away.append(b".")
            return
        extents = {digest: self._arrays.append(array) for digest, array in fresh.items()}
        self._calls.add(started=started, call=call.to_json(), extents=extents)

    def leave_out(self, what: str) -> None:
        self._left_out.add(what=what)

    def collect(self) -> Recording:
        """What has come so far. It can be read until the spool is removed."""
        try:
            self._catch_up()
        except FileNotFoundError:
            raise InputError(
                "The script has closed all file descriptors, as a daemon does, and with them the "
                "files that held its engine calls. Run it in the foreground."
            ) from None
        entries = sorted(self._entries.copy().values(), key=lambda entry: entry["started"])
        calls = [Call.from_json(entry["call"]) for entry in entries]
        left_out = collections.Counter(each["what"] for each in self._left_out.since(0)[0].values())
        # Calls that were under way together may all have been admitted.
        past_limit = self._turned_away.size() + len(calls[self.limits.calls :])
        if past_limit:
            limits = f"{self.limits.calls} calls or {self.limits.nbytes / 2**20:g} MiB"
            left_out[f"calls past the limit of {limits}"] = past_limit
        return Recording(
            calls[: self.limits.calls], self.limits, self._read, dict(left_out), not past_limit
        )

    def remove(self) -> None:
        for file in self._files:
            file.close()

    def _catch_up(self) -> None:
        entries, end = self._calls.since(self._read_to)
        for entry in entries.values():
            self._extents.update(entry["extents"])
        self._entries.update(entries)
        self._read_to = end

    def _read(self, digest: str) -> bytes:
        return self._arrays.read(self._extents[digest])
