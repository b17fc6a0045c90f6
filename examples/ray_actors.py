"""One engine on each GPU of a Ray cluster.

    python examples/ray_actors.py model.engine batches.npy

The file holds one batch for the plan's only input in each row. The GPUs must be of one kind,
since a plan is built for one.
"""

import sys

import numpy as np
import ray
from ray.util import ActorPool

import trtcompat


@ray.remote(num_gpus=1)
class Worker:
    def __init__(self, engine):
        # It came pickled and was loaded here. Ray shows each actor only its own GPU, as device 0.
        self.engine = engine

    def run(self, feeds):
        return self.engine.run(feeds)


def main(plan_path, batches_path):
    ray.init(ignore_reinit_error=True)
    with trtcompat.load(plan_path) as engine:
        (only_input,) = engine.inputs
        stored = ray.put(engine)
    workers = [Worker.remote(stored) for _ in range(int(ray.cluster_resources()["GPU"]))]
    feeds = [{only_input.name: batch} for batch in np.load(batches_path)]
    for outputs in ActorPool(workers).map(lambda worker, feed: worker.run.remote(feed), feeds):
        print({name: array.tolist() for name, array in outputs.items()})
    print(f"{len(feeds)} batches on {len(workers)} GPUs")


if __name__ == "__main__":
    main(*sys.argv[1:])
