"""The version of a matrix whose answers the others must give."""

from __future__ import annotations

import re
import shutil
from typing import TYPE_CHECKING, Sequence

from trtcompat.testing.matrix import Cell

if TYPE_CHECKING:
    from nox import Session


class Baseline:
    """Simulated and real runs each have their own recordings, which last until the next."""

    def __init__(self, version: str | None) -> None:
        self._version = version
        self._recorded: set[str] = set()

    def first(self, cells: Sequence[Cell]) -> list[Cell]:
        return sorted(cells, key=lambda cell: cell.tensorrt != self._version)

    def options(self, session: Session, cell: Cell) -> list[str]:
        """For pytest. The baseline's first session records, and every other compares."""
        if self._version is None:
            return []
        name = re.sub(r"[^\w.]+", "-", f"trtcompat-calls {cell.tier} {self._version}")
        session.create_tmp()  # with --no-venv, nox 2025.2 has not made the parent of its cache
        folder = session.cache_dir.resolve() / name
        if cell.tensorrt == self._version and cell.tier not in self._recorded:
            self._recorded.add(cell.tier)
            shutil.rmtree(folder, ignore_errors=True)
            return [f"--trtcompat-record={folder}"]
        if not any(folder.glob("*.rec")):
            session.error(
                f"The baseline, TensorRT {self._version}, has recorded no engine call ({cell.tier})"
                ". Run one of its sessions first."
            )
        return [f"--trtcompat-compare={folder}"]
