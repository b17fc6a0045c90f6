"""TensorRT's calibration cache: a header, then "name: scale" with the float's bits in hex."""

from __future__ import annotations

import math
import re
import struct
from typing import Any, Mapping, NamedTuple

from trtcompat.errors import BuildError

_ALGORITHMS = {"entropy": "EntropyCalibration2", "minmax": "MinMaxCalibration"}
_HEADER = re.compile(r"TRT-\d+-\w+")
_ENTRY = re.compile(r"(.+):\s*([0-9a-fA-F]{1,8})")
# The name of an entry that is no tensor's, so that TensorRT passes over it.
_STAMP = re.compile(r"trtcompat/(\d+);(?:method=(\w+);model=(\w+)|.*)")
_STAMP_VERSION = 1


class Stamp(NamedTuple):
    """What the scales in a cache were measured for."""

    method: str
    model: str
    """The digest of the model and its weights."""


def read_cache(data: Any, label: str = "The calibration cache") -> dict[str, float]:
    """Each tensor's scale, which is the size of one INT8 step."""
    raw = data.encode() if isinstance(data, str) else bytes(data)
    text = raw.decode("utf-8-sig", errors="replace").rstrip("\0")
    lines = [(n, line.strip()) for n, line in enumerate(text.splitlines(), 1) if line.strip()]
    if not lines or not _HEADER.fullmatch(lines[0][1]):
        raise BuildError(
            f"{label} does not start with a line like 'TRT-8503-EntropyCalibration2', but with "
            f"{raw[:40]!r}. Give the UTF-8 text that TensorRT wrote, or calibrate again."
        )
    scales = {}
    for number, line in lines[1:]:
        entry = _ENTRY.fullmatch(line)
        scale = _from_hex(entry[2]) if entry else math.nan
        if entry is None or math.isnan(scale):
            raise BuildError(
                f"{label} is damaged or cut off at line {number}: {line[:80]!r} is not like "
                "'name: 3c010a14'. Delete it and calibrate again."
            )
        scales[entry[1]] = scale
    return scales


def _from_hex(digits: str) -> float:
    """NaN for what cannot be a scale. Only a zero is written with fewer than eight digits."""
    scale: float = struct.unpack(">f", bytes.fromhex(digits.zfill(8)))[0]
    return scale if scale >= 0 and (len(digits) == 8 or digits == "0") else math.nan


def write_cache(scales: Mapping[str, float], method: str = "entropy") -> bytes:
    """A cache as TensorRT 8.5.3 writes it; the header is the format's version."""
    lines = [f"TRT-8503-{_ALGORITHMS[method]}"]
    lines += [f"{name}: {struct.pack('>f', scale).hex()}" for name, scale in scales.items()]
    return "".join(f"{line}\n" for line in lines).encode()


def stamped(scales: Mapping[str, float], method: str, model: str) -> dict[str, float]:
    return {f"trtcompat/{_STAMP_VERSION};method={method};model={model}": 1.0, **scales}


def stamp_of(scales: Mapping[str, float], label: str) -> Stamp | None:
    for match in filter(None, map(_STAMP.fullmatch, scales)):
        if int(match[1]) > _STAMP_VERSION:
            raise BuildError(
                f"{label} was written by a later trtcompat. Upgrade it, or calibrate again."
            )
        return Stamp(match[2], match[3])
    return None
