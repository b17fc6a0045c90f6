"""The TensorRT that a project's requirements, conda files and Dockerfiles ask for."""

from __future__ import annotations

import codecs
import re
from pathlib import Path
from typing import Iterator, NamedTuple

from packaging.specifiers import InvalidSpecifier, SpecifierSet

from trtcompat.catalog import releases
from trtcompat.written_for import files, images

_REQUIREMENTS = re.compile(
    r"(.*/)?(requirements/.*|.*(requirements|constraints).*)\.(txt|in)"
    r"|(.*/)?(.*(environment|conda).*|env)\.ya?ml"
    r"|pyproject\.toml|setup\.(py|cfg)|pipfile|(poetry|uv|pdm)\.lock"
)
_DOCKERFILE = re.compile(r"(.*/)?((docker|container)file([._-][^/]*)?|[^/]*\.dockerfile)")

_PACKAGE = (
    r"(?<![\w./-])(?:(?:nvidia[-_])?tensorrt|(?:python3?-)?libnvinfer\d*)"
    r"(?:[-_](?:lean|dispatch|cu\d+|bindings|libs|dev))*"
)
_CLAUSE = r"(?:[=!~<>]==?|[<>=^~])\s*\d[\w.*]*"
# pip's, conda's and apt's `tensorrt>=8,<9`,
# and Poetry's `tensorrt = "^8.6"` or `= {version = "8.6.1"}`.
_PIN = re.compile(
    rf"""{_PACKAGE}(?:\[\w*\])?\s*(?:\(\s*|=\s*(?:\{{[^}}]*?version\s*=\s*)?["'])?"""
    rf"""((?:{_CLAUSE}|(?<=["'])\d[\w.*]*)(?:\s*,\s*{_CLAUSE})*)""",
    re.IGNORECASE,
)
_LOCKED = re.compile(rf'^name = "{_PACKAGE}"\nversion = "(\d[\w.]*)"', re.MULTILINE)
# A wheel, or NVIDIA's tar file.
_ARCHIVE = re.compile(r"(?<![\w-])tensorrt-(\d[\d.]*\d)(?=-cp\d|\.(?:linux|ubuntu))", re.IGNORECASE)
_ARGUMENT = re.compile(r"""^\s*(?:ARG|ENV)\s+(\w+)=["']?([^\s"']+)""", re.IGNORECASE | re.MULTILINE)
_FROM = re.compile(r"^\s*FROM\s+(?:--\S+\s+)*(\S+)", re.IGNORECASE | re.MULTILINE)
_MINORS = range(40)


class Pin(NamedTuple):
    oldest: int
    newest: int
    release: str | None
    #: As in "`tensorrt==8.6.1` in requirements.txt".
    where: str


def pins_in(path: Path, name: str) -> Iterator[Pin]:
    """The pins of a file, whose path within its project is `name`."""
    is_dockerfile = _DOCKERFILE.fullmatch(name.lower())
    if not (is_dockerfile or _REQUIREMENTS.fullmatch(name.lower())):
        return
    data = files.read_bytes(path)
    # `pip freeze > requirements.txt` in PowerShell writes UTF-16, which pip reads.
    is_utf16 = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    text = data.decode("utf-16" if is_utf16 else "utf-8-sig", errors="replace")
    text = re.sub(r"(^|\s)#.*", "", "\n".join(text.splitlines()))
    if is_dockerfile:
        text = _with_arguments(text)
        for image in _FROM.findall(text):
            majors = images.majors_in(image)
            if majors is not None and majors[0] in releases.MAJORS:
                yield Pin(*majors, None, f"`{image}` in {name}")
    # A lock file also lists what each of the other packages would accept.
    for pattern in (_LOCKED,) if name.endswith(".lock") else (_PIN, _ARCHIVE):
        for found in pattern.finditer(text):
            words = found[0].replace('"', "").split()
            yield from _pin(found[1], f"`{' '.join(words)}` in {name}")


def _with_arguments(dockerfile: str) -> str:
    values: dict[str, str] = {}

    def expand(text: str) -> str:
        return re.sub(r"\$\{?(\w+)(?::-([^}]*))?\}?", lambda m: values.get(m[1], m[2] or ""), text)

    for name, value in _ARGUMENT.findall(dockerfile):
        values[name] = expand(value)
    return expand(dockerfile)


def _pin(clauses: str, where: str) -> Iterator[Pin]:
    # A bare version, conda's `=`, and Poetry's `^` and `~` all stay within one major version.
    single = re.fullmatch(r"(===?|~=|[=^~])?\s*(\d+)((?:\.\d+)*)[\w.*]*", clauses)
    if single:
        major, is_exact = int(single[2]), single[3] and single[1] in (None, "=", "==", "===")
        if major in releases.MAJORS:
            yield Pin(major, major, single[2] + single[3] if is_exact else None, where)
        return
    try:
        allowed = SpecifierSet(clauses)
    except InvalidSpecifier:
        return
    named = [clause.version.rstrip(".*") for clause in allowed]
    candidates = [f"{major}.{minor}.99" for major in releases.MAJORS for minor in _MINORS]
    majors = {int(version.split(".")[0]) for version in allowed.filter([*candidates, *named])}
    majors &= set(releases.MAJORS)
    if majors:
        yield Pin(min(majors), max(majors), None, where)
