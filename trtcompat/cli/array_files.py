"""Reading the .npy and .npz files that commands take as inputs."""

from __future__ import annotations

from pathlib import Path
from typing import Iterator, Sequence

import numpy as np

from trtcompat.dtypes import Array
from trtcompat.errors import InputError

_UNNAMED = "arr_0"  # what numpy.savez calls an array that is given without a name


def read_arrays(path: Path) -> Array | dict[str, Array]:
    """A file's arrays by name, or its only one if that has no name. A .npy file is mapped."""
    try:
        loaded = np.load(path, mmap_mode="r", allow_pickle=False)
        if isinstance(loaded, np.ndarray):
            return np.asarray(loaded)
        with loaded:  # an archiver may have added files of its own, which come as bytes
            arrays = {name: a for name, a in loaded.items() if isinstance(a, np.ndarray)}
    except OSError as error:
        raise InputError(f"Cannot read {str(path)!r}: {error.strerror or error}.") from error
    except Exception as error:  # NumPy passes on what zipfile, zlib and its parser raise
        raise InputError(
            f"{str(path)!r} is not a complete .npy or .npz file of numbers. Write it with "
            "numpy.save, or with numpy.savez and an array for each input's name."
        ) from error
    return arrays[_UNNAMED] if list(arrays) == [_UNNAMED] else arrays


def read_batches(paths: Sequence[Path], size: int | None) -> Iterator[Array | dict[str, Array]]:
    """Each file as one batch, or cut along the first axis."""
    for path in paths:
        arrays = read_arrays(path)
        if size is None:
            yield arrays
            continue
        count = _sample_count(path, arrays if isinstance(arrays, dict) else {path.name: arrays})
        for start in range(0, count, size):
            # The last batch overlaps the one before, since a model may take only full ones.
            rows = slice(max(min(start, count - size), 0), start + size)
            if isinstance(arrays, dict):
                yield {name: array[rows] for name, array in arrays.items()}
            else:
                yield arrays[rows]


def _sample_count(path: Path, arrays: dict[str, Array]) -> int:
    counts = {array.shape[:1] for array in arrays.values()}
    if len(counts) != 1 or () in counts:
        shapes = {name: array.shape for name, array in arrays.items()}
        raise InputError(
            f"Cannot cut {str(path)!r} into batches, since its arrays do not share a first axis: "
            f"{shapes}. Save only the model's inputs, or leave out --calibration-batch."
        )
    return int(counts.pop()[0])
