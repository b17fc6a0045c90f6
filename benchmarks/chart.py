"""Draw what `side_by_side --json` measured. Needs matplotlib.

python -m benchmarks.chart figures.json docs/speed.svg
"""

import json
import sys
from pathlib import Path

import matplotlib.pyplot as plt

OTHERS = ("polygraphy", "sample loop", "trtutils", "floor")
OURS = ("run", "run, pinned arrays", "run, device arrays", "map")


def draw(axis, model, times):
    names = [name for name in (*OTHERS[:-1], *OURS, OTHERS[-1]) if name in times]
    limit = 1.6 * times["sample loop"]  # a longer bar is cut, and keeps its label
    bars = axis.barh(
        [f"trtcompat {name}" if name in OURS else name for name in names],
        [min(times[name], limit) for name in names],
        color=["#2a7f62" if name in OURS else "#9aa0a6" for name in names],
    )
    axis.bar_label(bars, [f"{times[name]:.0f}" for name in names], padding=3)
    axis.set(title=model, xlim=(0, 1.25 * limit), xticks=[])
    axis.spines[["top", "right", "bottom"]].set_visible(False)


def main(source, target):
    report = json.loads(Path(source).read_text())
    results = report["microseconds"]
    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "trtcompat"})
    figure, axes = plt.subplots(1, len(results), figsize=(10, 3.2), sharey=True, squeeze=False)
    for axis, (model, times) in zip(axes[0], results.items()):
        draw(axis, model, times)
    axes[0][0].invert_yaxis()
    figure.suptitle(f"Microseconds a call: {report['gpu']}, {report['tensorrt']}, FP16")
    figure.tight_layout()
    figure.savefig(target, metadata={"Date": None, "Creator": None})


if __name__ == "__main__":
    main(*sys.argv[1:])
