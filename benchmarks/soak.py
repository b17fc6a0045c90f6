"""Soundness under load, on a real GPU: many threads, then many rounds of load and close.

    python -m benchmarks.soak [--memory pycuda] [--api bindings] [--calls N] [--rounds N]

Exits 1 on a wrong result, or if memory grows by more than it does with TensorRT alone. Run it
alone, since device memory is read for the whole GPU.
"""

import argparse
import os
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

import trtcompat
from tests.support import models
from trtcompat.backends.library import find_tensorrt
from trtcompat.builder import build_plan
from trtcompat.cuda import find_provider

THREADS = 16
LARGEST = 64
ALLOWED_GROWTH_MIB = 8


def memory_mib(provider):
    """Resident host memory, and used device memory."""
    resident = int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")
    with provider.context.active():
        free, total = provider.memory_info()
    return np.array([resident, total - free]) / 2**20


def wrong_results(engine, seed, calls):
    """Every call has new values. The shape stays for a few calls, so that graphs are used."""
    random, wrong, rows = np.random.default_rng(seed), 0, 1
    for _ in range(calls):
        if random.random() < 0.5:
            rows = random.integers(1, LARGEST + 1)
        a, b = random.standard_normal((2, rows, 3), np.float32)
        wrong += not np.array_equal(engine.run({"a": a, "b": b})["difference"], a - b)
    return wrong


def share(engine, calls, first_seed):
    seeds = range(first_seed, first_seed + THREADS)
    with ThreadPoolExecutor(THREADS) as threads:
        return sum(threads.map(lambda seed: wrong_results(engine, seed, calls // THREADS), seeds))


def reload(plan, options, rounds):
    wrong = 0
    for seed in range(rounds):
        with trtcompat.load(plan, **options) as engine:
            wrong += wrong_results(engine, seed, 8)
    return wrong


def reload_by_hand(plan, provider, rounds):
    """What TensorRT itself loses on each engine and context."""
    library = find_tensorrt()
    with provider.context.active():
        runtime = library.trt.Runtime(library.log.logger)
        return sum(
            runtime.deserialize_cuda_engine(plan).create_execution_context() is None
            for _ in range(rounds)
        )


def measure(label, provider, work):
    """How many results were wrong, and the growth of host and device memory."""
    before, start = memory_mib(provider), time.perf_counter()
    wrong = work()
    host, device = growth = memory_mib(provider) - before
    print(
        f"{label}: {wrong} wrong in {time.perf_counter() - start:.1f} s; "
        f"host {host:+.1f} MiB, device {device:+.1f} MiB"
    )
    return wrong, growth


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--api", default="auto")
    parser.add_argument("--memory", default="auto")
    parser.add_argument("--calls", type=int, default=100_000)
    parser.add_argument("--rounds", type=int, default=200)
    args = parser.parse_args()
    options, provider = {"api": args.api, "memory": args.memory}, find_provider(args.memory)
    profiles = [models.batches(1, 8, LARGEST, "a", "b")]
    with provider.context.active():
        plan = bytes(build_plan(find_tensorrt(), models.subtract(("n", 3)), profiles=profiles))
    with trtcompat.load(plan, **options) as engine:
        print(provider.device_name(), engine)
        wrong = share(engine, args.calls // 10, first_seed=100)  # fills pools and caches
        label = f"{args.calls:,} calls from {THREADS} threads"
        wrong_calls, calling = measure(label, provider, lambda: share(engine, args.calls, 0))
    wrong += reload(plan, options, 5)
    label = f"{args.rounds} rounds of load and close"
    wrong_loads, loading = measure(label, provider, lambda: reload(plan, options, args.rounds))
    label = "as many with TensorRT alone"
    _, its_own = measure(label, provider, lambda: reload_by_hand(plan, provider, args.rounds))
    grew = max(*calling, *(loading - its_own.clip(0))) >= ALLOWED_GROWTH_MIB
    sys.exit(bool(wrong or wrong_calls or wrong_loads or grew))


if __name__ == "__main__":
    main()
