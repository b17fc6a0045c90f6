"""What programs do with an engine, beside the same written by hand. Needs a GPU.

python -m benchmarks.workloads [--plans FOLDER] [chained] [threads] [start]
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

import numpy as np

import trtcompat
from benchmarks import contenders
from benchmarks.side_by_side import STATIC_MODELS, plan_file
from trtcompat.backends.library import find_tensorrt
from trtcompat.cuda import find_provider

STEPS = 20
THREADS = 8
CALLS_A_THREAD = 300
FIRST_ANSWER = """
import sys, time, numpy, trtcompat
from trtcompat.backends.library import find_tensorrt
from trtcompat.cuda import find_provider
find_tensorrt(), find_provider()
start = time.perf_counter()
with trtcompat.load(sys.argv[1]) as engine:
    engine(numpy.ones(engine.inputs[0].shape, "float32"))
    print(time.perf_counter() - start)
"""


def microseconds(ways, rounds, calls):
    """The median for one of each way's calls. The ways take turns, and the first is a warm-up."""
    times = {name: [] for name in ways}
    for _ in range(rounds + 1):
        for name, way in ways.items():
            start = time.perf_counter()
            way()
            times[name].append((time.perf_counter() - start) / calls)
    return {name: round(1e6 * statistics.median(each[1:]), 1) for name, each in times.items()}


def chained(path, shape):
    """Engine calls with torch arithmetic between them, as in a diffusion sampler."""
    import torch

    plan = path.read_bytes()
    native = contenders.deserialize(plan)
    context = contenders.create_context(native, plan)
    result_shape = tuple(native.get_tensor_shape("y"))

    def by_hand(x):
        y = torch.empty(result_shape, device="cuda")
        context.set_tensor_address("x", x.data_ptr())
        context.set_tensor_address("y", y.data_ptr())
        context.execute_async_v3(torch.cuda.current_stream().cuda_stream)
        return y

    def sample(model):
        x = first
        for _ in range(STEPS):
            x = x * 0.9 + model(x).tanh().mean() * 0.1
        torch.cuda.synchronize()
        return x

    models = {"by hand": by_hand}
    for name, graphs in {"EngineModule": True, "EngineModule, no graphs": False}.items():
        models[name] = trtcompat.torch.EngineModule(trtcompat.load(path, cuda_graphs=graphs))
    with torch.cuda.stream(torch.cuda.Stream()):
        first = torch.rand(shape, device="cuda")
        for model in list(models.values()) * 3:
            torch.testing.assert_close(sample(model), sample(by_hand), atol=1e-3, rtol=0)
        return microseconds({n: lambda m=m: sample(m) for n, m in models.items()}, 30, STEPS)


def threads(path, shape):
    """A threaded server: one shared engine, against a context and buffers for each thread."""
    feed = {"x": np.random.default_rng(0).random(shape, np.float32)}
    engine = trtcompat.load(path)
    ways = {
        "by hand": [contenders.SampleLoop(path.read_bytes(), feed) for _ in range(THREADS)],
        "run": [engine.run] * THREADS,
    }

    def serve(call):
        find_provider().context.activation().enter()
        for _ in range(CALLS_A_THREAD):
            call(feed)

    def together(calls):
        workers = [threading.Thread(target=serve, args=[call]) for call in calls]
        for worker in workers:
            worker.start()
        for worker in workers:
            worker.join()

    rounds = {name: lambda calls=calls: together(calls) for name, calls in ways.items()}
    return microseconds(rounds, 3, THREADS * CALLS_A_THREAD)


def start(path, _):
    """Seconds from a plan on disk to the first answer, in each of two processes."""
    with tempfile.TemporaryDirectory() as cache:
        environment = {**os.environ, "TRTCOMPAT_CACHE_DIR": cache}
        command = [sys.executable, "-c", FIRST_ANSWER, str(path)]
        return {
            process: round(float(subprocess.check_output(command, env=environment)), 2)
            for process in ("first process", "second process")
        }


def main():
    workloads = {workload.__name__: workload for workload in (chained, threads, start)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("workloads", nargs="*", metavar="WORKLOAD", help=", ".join(workloads))
    parser.add_argument("--plans", type=Path, help="keep built plans in this folder")
    args = parser.parse_args()
    provider = find_provider()
    provider.context.activation().enter()
    print(f"{provider.device_name()}, {find_tensorrt()}")
    with tempfile.TemporaryDirectory() as scratch:
        for workload in args.workloads or workloads:
            for model in ("resnet18-b1",) if workload == "start" else ("tiny", "resnet18-b1"):
                path = plan_file(model, args.plans or Path(scratch))
                print(
                    workload, model, workloads[workload](path, STATIC_MODELS[model][1]), flush=True
                )


if __name__ == "__main__":
    main()
