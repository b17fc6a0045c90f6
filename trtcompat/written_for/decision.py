"""The answer: a range of major versions, the one to act as, and the evidence."""

from __future__ import annotations

import re
from typing import NamedTuple

from trtcompat.catalog import releases
from trtcompat.errors import InputError

#: What a program is taken for when nothing shows a version: most old code is for this one.
DEFAULT = 8
HOW_TO_SAY = "with --written-for N, or with written-for under [tool.trtcompat] in pyproject.toml."


def widely_released(major: int) -> int:
    """TensorRT 9 reached few users, so code that it could run is taken for 8."""
    return max(n for n, other in releases.MAJORS.items() if n <= major and not other.limited)


class Decision(NamedTuple):
    #: The major version to act as. It lies between `oldest` and `newest`.
    major: int
    oldest: int
    newest: int
    #: The exact release, if the user or a pin gave one.
    release: str | None = None
    #: The evidence, as a phrase such as "by `num_bindings` in infer.py:12".
    reason: str = ""
    #: Whether it comes from pins and code, and not from the user's own word.
    is_inferred: bool = False

    @classmethod
    def parse(cls, version: object, reason: str = "") -> Decision:
        """From a major version such as 8, or a release such as "8.2"."""
        if isinstance(version, Decision):
            return version
        # A float would turn 10.10 into 10.1.
        text = str(version).strip() if isinstance(version, (int, str)) else ""
        parts = text.split(".")
        if not re.fullmatch(r"[0-9]{1,4}(\.[0-9]+)*", text) or int(parts[0]) not in releases.MAJORS:
            raise InputError(
                f"Cannot tell which TensorRT {version!r} is{f' ({reason})' if reason else ''}. "
                f"Give a major version from {min(releases.MAJORS)} to {releases.NEWEST}, such as "
                '8, or a release as a string, such as "8.2".'
            )
        major = int(parts[0])
        release = ".".join(parts + ["0"] * (3 - len(parts))) if len(parts) > 1 else None
        return cls(major, major, major, release, reason)

    def __str__(self) -> str:
        return self.release or str(self.major)

    @property
    def era(self) -> int:
        return self.major

    def predates(self, major: int) -> bool | None:
        """Whether the program is older than a major version. None if it could be either."""
        if self.newest < major:
            return True
        return False if self.oldest >= major else None

    @property
    def question(self) -> str:
        """What to tell the user where the answer depends on a version that `predates` lacks."""
        span = f"{self.oldest} to {self.newest}"
        return f"The project could be written for TensorRT {span}. Say which {HOW_TO_SAY}"
