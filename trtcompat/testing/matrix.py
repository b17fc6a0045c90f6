"""Memory providers and Pythons, and which of them go with each TensorRT release."""

from __future__ import annotations

import re
from typing import Any, Collection, Iterable, NamedTuple

from trtcompat.catalog.releases import RELEASES
from trtcompat.errors import InputError

# Up to the newest that onnxruntime, and so the simulator, has wheels for.
PYTHONS = ("3.8", "3.9", "3.10", "3.11", "3.12", "3.13", "3.14")

# The tiers of evidence.
SIMULATED = "simulated"
REAL_MODULE = "real module"
REAL_BUILDER = "real builder"
REAL_GPU = "real GPU"
TIERS = (SIMULATED, REAL_MODULE, REAL_BUILDER, REAL_GPU)


class Provider(NamedTuple):
    extra: str  # of trtcompat, which installs the real one
    cuda_python: str | None  # the release, or None for pycuda
    oldest_python: str = PYTHONS[0]

    @property
    def memory(self) -> str:
        """As `trtcompat.load` calls it."""
        return "cuda-python" if self.cuda_python else "pycuda"

    @property
    def alone(self) -> dict[str, Any]:
        """Keywords that make it the only library of a simulated machine."""
        return {"cuda_python": self.cuda_python, "pycuda": self.cuda_python is None}


PROVIDERS = {
    "pycuda": Provider("pycuda", None),
    "cuda11": Provider("cuda11", "11.8"),
    "cuda12": Provider("cuda12", "12"),
    "cuda13": Provider("cuda13", "13", oldest_python="3.10"),
}


class Cell(NamedTuple):
    tier: str
    python: str
    tensorrt: str
    provider: str | None

    @property
    def tags(self) -> list[str]:
        """For `nox -t`, since `nox -k` takes a version for a number."""
        return [self.tensorrt, self.provider] if self.provider else [self.tensorrt]

    def __str__(self) -> str:
        tensorrt = f"trt{self.tensorrt}" if self.tensorrt[0].isdigit() else self.tensorrt
        return "-".join(filter(None, (f"py{self.python}", tensorrt, self.provider)))


def cells(
    tier: str,
    pythons: Collection[str] = PYTHONS,
    versions: Collection[str] = tuple(RELEASES),
    providers: Collection[str] = tuple(PROVIDERS),
) -> list[Cell]:
    """The combinations that can be installed. A simulated release runs on any Python."""
    check_choices("TensorRT", versions, RELEASES)
    check_choices("provider", providers, PROVIDERS)
    for python in pythons:
        if not re.fullmatch(r"3\.\d+", python):
            raise InputError(f"Name a Python by its version, such as '3.10', not {python!r}.")
    found = []
    for version in versions:
        release = RELEASES[version]
        if not {SIMULATED: release.simulated, REAL_MODULE: release.real_module}.get(tier, True):
            continue
        chosen = [name for name in release.providers if name in providers]
        for provider in [None] if tier in (REAL_MODULE, REAL_BUILDER) else chosen:
            candidates = (Cell(tier, python, version, provider) for python in pythons)
            found += [cell for cell in candidates if tier == SIMULATED or _has_wheels(cell)]
    return found


def check_choices(what: str, given: Iterable[object], known: Collection[object]) -> None:
    for choice in given:
        if choice not in known:
            raise InputError(f"Unknown {what} {choice!r}. Choose {', '.join(map(repr, known))}.")


def _has_wheels(cell: Cell) -> bool:
    oldest = PROVIDERS[cell.provider].oldest_python if cell.provider else PYTHONS[0]
    return _minor(oldest) <= _minor(cell.python) <= _minor(RELEASES[cell.tensorrt].newest_python)


def _minor(python: str) -> int:
    return int(python.split(".")[1])
