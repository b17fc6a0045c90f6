"""trtcompat against the other ways to call TensorRT from Python, on a real GPU.

    python -m benchmarks.side_by_side [--plans FOLDER] [--json FILE] [MODEL ...]

Contenders take shuffled turns in one process, in short bursts, and their outputs are checked
against each other. Figures are median microseconds a call.
"""

import argparse
import functools
import importlib.util
import json
import statistics
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import trtcompat
from benchmarks import contenders, models
from trtcompat.backends.library import find_tensorrt
from trtcompat.cuda import find_provider

BURST = 12
WARM_CALLS_OF_A_BURST = 2
MAP_CALLS = 64
STATIC_MODELS = {
    "tiny": (models.tiny, (1, 3, 8, 8)),
    "resnet18-b1": (functools.partial(models.resnet18, 1), (1, 3, 224, 224)),
    "resnet18-b32": (functools.partial(models.resnet18, 32), (32, 3, 224, 224)),
}
TOKEN_RANGE = ((1, 1), (1, 64), (1, 128))


def plan_file(name, folder):
    path = folder / f"{name}.{find_tensorrt().version}.engine"
    if not path.exists():
        if name == "tokens":
            model, profiles = models.transformer(), [dict.fromkeys(("ids", "mask"), TOKEN_RANGE)]
        else:
            model, profiles = STATIC_MODELS[name][0](), None
        with trtcompat.build(model, precision="fp16", profiles=profiles) as engine:
            engine.save(path)
    return path


def engines(plan):
    """By the suffix of their rows: the default choices, then each other one that is installed."""
    options = {"": {}}
    if find_tensorrt().can.bindings:
        options[", bindings"] = {"api": "bindings"}
    if importlib.util.find_spec("pycuda"):
        options[", pycuda"] = {"memory": "pycuda"}
    return {suffix: trtcompat.load(plan, **chosen) for suffix, chosen in options.items()}


def time_calls(call, feeds):
    times = []
    for _ in range(BURST):
        feed = next(feeds)
        start = time.perf_counter()
        call(feed)
        times.append(time.perf_counter() - start)
    return times[WARM_CALLS_OF_A_BURST:]


def time_map(engine, feeds):
    batch = [next(feeds) for _ in range(MAP_CALLS)]
    start = time.perf_counter()
    for _ in engine.map(batch):
        pass
    return [(time.perf_counter() - start) / MAP_CALLS]


def check(calls, feed):
    expected = np.array(calls["sample loop"](feed)["y"])
    for name, call in calls.items():
        error = np.linalg.norm(np.array(call(feed)["y"]) - expected) / np.linalg.norm(expected)
        if not error < 2e-3:
            raise SystemExit(f"{name} disagrees with the sample loop: relative error {error}")


def race(calls, feeds, rounds, mapped=None):
    """`feeds[0]` is what the contenders with fixed data hold."""
    timers = {name: functools.partial(time_calls, call) for name, call in calls.items()}
    if mapped is not None:
        timers["map"] = functools.partial(time_map, mapped)
        calls = {**calls, "map": lambda feed: list(mapped.map([feed] * 9))[-1]}
    for feed in feeds * 4:
        for call in calls.values():
            call(feed)
    streams = {name: iter(feeds * rounds * MAP_CALLS) for name in timers}
    times = {name: [] for name in timers}
    random = np.random.default_rng(0)
    for round_number in range(rounds):
        # A contender inherits the CPU's caches from the one before it.
        for name in random.permutation(list(timers)):
            if name != "map" or round_number % 3 == 0:
                times[name] += timers[name](streams[name])
    check(calls, feeds[0])
    return {name: round(statistics.median(seconds) * 1e6, 1) for name, seconds in times.items()}


def race_static(name, path, rounds):
    random = np.random.default_rng(0)
    feeds = [{"x": random.standard_normal(STATIC_MODELS[name][1], np.float32)} for _ in range(2)]
    plan, loaded = path.read_bytes(), engines(path)
    calls = {"sample loop": contenders.SampleLoop(plan, feeds[0])}
    calls["floor"] = contenders.floor(plan, feeds[0])
    calls.update(contenders.peers(plan, path))
    calls.update({f"run{suffix}": engine.run for suffix, engine in loaded.items()})
    calls["run, no copy kernel"] = contenders.without_copy_kernel(trtcompat.load(plan), feeds[0])
    calls["run, pinned arrays"] = contenders.with_pinned_arrays(loaded[""], feeds[0])
    calls["run, device arrays"] = contenders.with_device_arrays(loaded[""], feeds[0])
    return race(calls, feeds, rounds, mapped=loaded[""])


def race_tokens(path, rounds):
    """The length changes on every call, over 16 values."""
    random = np.random.default_rng(0)
    lengths = [128, *random.permutation(np.arange(8, 128, 8))]
    feeds = [
        {"ids": random.integers(0, 4096, (1, n)), "mask": np.ones((1, n), np.int64)}
        for n in lengths
    ]
    calls = {"sample loop": contenders.SampleLoop(path.read_bytes(), feeds[0])}
    calls.update({f"run{suffix}": engine.run for suffix, engine in engines(path).items()})
    calls["run, cuda_graphs=False"] = trtcompat.load(path, cuda_graphs=False).run
    medians = race(calls, feeds, rounds)
    for feed in feeds:
        check(calls, feed)
    return medians


def print_table(report):
    results = report["microseconds"]
    print(f"{report['gpu']}, {report['tensorrt']}, FP16 engines; microseconds a call\n")
    print("| contender |", " | ".join(results), "|")
    print("|---|" + "--:|" * len(results))
    for row in dict.fromkeys(row for column in results.values() for row in column):
        print(f"| {row} |", " | ".join(str(c.get(row, "")) for c in results.values()), "|")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("models", nargs="*", metavar="MODEL", help=f"{list(STATIC_MODELS)}, tokens")
    parser.add_argument("--plans", type=Path, help="keep built plans in this folder")
    parser.add_argument("--rounds", type=int, default=30, help="0 only builds the plans")
    parser.add_argument("--json", type=Path, help="also write the figures here")
    args = parser.parse_args()
    provider, results = find_provider("cuda-python"), {}
    activation = provider.context.activation()
    activation.enter()  # the hand-written contenders expect a current context
    with tempfile.TemporaryDirectory() as scratch:
        for name in args.models or STATIC_MODELS:
            path = plan_file(name, args.plans or Path(scratch))
            if args.rounds and name == "tokens":
                results[name] = race_tokens(path, args.rounds)
            elif args.rounds:
                results[name] = race_static(name, path, args.rounds)
            print(name, results.get(name, "is built"), file=sys.stderr)
    report = {"gpu": provider.device_name(), "tensorrt": str(find_tensorrt())}
    report["microseconds"] = results
    print_table(report)
    if args.json:
        args.json.write_text(json.dumps(report, indent=1) + "\n")


if __name__ == "__main__":
    main()
