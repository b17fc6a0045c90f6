"""How long the first call at a shape takes, with no kernels on disk. Needs a GPU.

python -m benchmarks.new_shapes
"""

import statistics
import time

import numpy as np

import trtcompat
from benchmarks import models
from benchmarks.side_by_side import TOKEN_RANGE


def first_calls(model, profile, shapes):
    """The median in milliseconds. The first shape is left out, since it also makes the context."""
    seconds = []
    with trtcompat.build(model, precision="fp16", profiles=[profile], kernel_cache=False) as engine:
        for shape in shapes:
            feed = {spec.name: np.ones(shape, spec.dtype) for spec in engine.inputs}
            start = time.perf_counter()
            engine.run(feed)
            seconds.append(time.perf_counter() - start)
    return round(1e3 * statistics.median(seconds[1:]))


def main():
    tokens = dict.fromkeys(("ids", "mask"), TOKEN_RANGE)
    lengths = [(1, n) for n in range(1, 33)]
    print("transformer", first_calls(models.transformer(), tokens, lengths), "ms")
    batches = [(n, 3, 224, 224) for n in range(1, 9)]
    images = {"x": (batches[0], batches[3], batches[-1])}
    print("resnet18", first_calls(models.resnet18(), images, batches), "ms")


if __name__ == "__main__":
    main()
