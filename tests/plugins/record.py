"""Record the real plugins: `python -m tests.plugins.record`, on TensorRT 8.5.3 with a GPU."""

import functools
import io
import lzma

import numpy as np

from tests.plugins import calling
from tests.plugins.cases import CASES, DATA

# Packed as a whole, since the cases share most of their boxes.
RECORDING = DATA / "plugins.trt-8.5.3.npz.xz"


@functools.lru_cache(maxsize=None)
def _arrays():
    return dict(np.load(io.BytesIO(lzma.decompress(RECORDING.read_bytes()))))


def recorded(name):
    return [_arrays()[f"{name} {index}"] for index in range(CASES[name].outputs)]


def save(answers):
    arrays = {f"{name} {i}": a for name, outputs in answers.items() for i, a in enumerate(outputs)}
    archive = io.BytesIO()
    np.savez(archive, **arrays)
    RECORDING.write_bytes(lzma.compress(archive.getvalue()))


if __name__ == "__main__":
    import tensorrt

    save({name: calling.by_hand(tensorrt, case) for name, case in CASES.items()})
