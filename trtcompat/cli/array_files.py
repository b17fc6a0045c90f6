"""Reading the .npy and .npz files that commands take as inputs."""

from __future__ import annotations

import zipfile
from pathlib import Path

import numpy as np

from trtcompat.dtypes import Array
from trtcompat.errors import InputError


def read_arrays(path: Path) -> Array | dict[str, Array]:
    """The array of a .npy file, or those of a .npz file by name."""
    try:
        loaded = np.load(path, allow_pickle=False)
        if isinstance(loaded, np.ndarray):
            return loaded
        with loaded:
            return dict(loaded)
    except OSError as error:
        raise InputError(f"Cannot read {str(path)!r}: {error.strerror or error}.") from error
    except (ValueError, EOFError, zipfile.BadZipFile) as error:
        raise InputError(
            f"{str(path)!r} is not a complete .npy or .npz file of numbers. Write it with "
            "numpy.save, or with numpy.savez and an array for each input's name."
        ) from error
