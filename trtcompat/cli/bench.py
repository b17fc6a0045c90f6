"""`trtcompat bench`: how fast a plan runs, from NumPy arrays in to NumPy arrays out."""

from __future__ import annotations

import argparse
import json
import time
from typing import TYPE_CHECKING, Any, Iterator

from trtcompat.cli.feeds import add_feed_options, chosen_feeds
from trtcompat.cli.options import add_plan_options, loaded_engine
from trtcompat.cli.tables import print_table

if TYPE_CHECKING:
    from trtcompat.engine import Engine

HELP = "measure a plan's latency and throughput"

_WARM_UP_CALLS = 16  # enough for each runner to capture its graph


def configure(parser: argparse.ArgumentParser) -> None:
    add_plan_options(parser)
    parser.add_argument(
        "--seconds", type=float, default=2.0, help="how long to measure each of run and map"
    )
    parser.add_argument("--layers", action="store_true", help="also time each layer")
    parser.add_argument("--format", choices=("text", "json"), default="text")
    add_feed_options(parser)


def main(args: argparse.Namespace) -> int:
    from trtcompat.backends.library import find_tensorrt
    from trtcompat.cuda import find_provider

    with loaded_engine(args) as engine:
        feeds = chosen_feeds(engine, args)
        report: dict[str, Any] = {
            "gpu": find_provider(args.memory, args.device).device_name(),
            "tensorrt": str(find_tensorrt(args.tensorrt)),
            "simulated": args.simulate is not None,
            "shapes": {name: array.shape for name, array in feeds.items()},
            **_measure(engine, feeds, args.seconds),
            "layer_ms": engine.layer_times(feeds) if args.layers else {},
        }
    if args.format == "json":
        print(json.dumps(report, indent=2))
    else:
        _print(report)
    return 0


def _measure(engine: Engine, feeds: dict[str, Any], seconds: float) -> dict[str, Any]:
    import numpy as np

    def for_a_while() -> Iterator[dict[str, Any]]:
        end = time.perf_counter() + seconds
        yield feeds
        while time.perf_counter() < end:
            yield feeds

    for _ in engine.map([feeds] * _WARM_UP_CALLS):
        pass
    latencies = []
    for feed in for_a_while():
        start = time.perf_counter()
        engine.run(feed)
        latencies.append(time.perf_counter() - start)
    start = time.perf_counter()
    mapped = sum(1 for _ in engine.map(for_a_while()))
    map_seconds = time.perf_counter() - start
    return {
        "latency_ms": {f"p{p}": 1e3 * float(np.percentile(latencies, p)) for p in (50, 90, 99)},
        "calls_per_second": {"run": len(latencies) / sum(latencies), "map": mapped / map_seconds},
    }


def _print(report: dict[str, Any]) -> None:
    print(f"{report['gpu']}, {report['tensorrt']}, inputs {report['shapes']}")
    if report["simulated"]:
        print("These are the simulator's times, and say nothing about a GPU.")
    rows = [(f"run latency, {p}", f"{ms:.3f} ms") for p, ms in report["latency_ms"].items()]
    rows += [(way, f"{rate:,.0f} calls/s") for way, rate in report["calls_per_second"].items()]
    print_table(("measure", "value"), rows)
    if report["layer_ms"]:
        print()
        print_table(
            ("layer", "ms"), [(name, f"{ms:.4f}") for name, ms in report["layer_ms"].items()]
        )
