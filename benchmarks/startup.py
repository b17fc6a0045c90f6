"""What trtcompat costs before the first call: import time, and host memory while loading a plan.

python -m benchmarks.startup [PLAN]      # the plan needs a GPU, and Linux
"""

import re
import statistics
import subprocess
import sys
from pathlib import Path

import trtcompat

TIMED_IMPORT = """
import numpy, time
start = time.perf_counter()
import trtcompat
{}
print(time.perf_counter() - start)
"""


def import_milliseconds(statement):
    command = [sys.executable, "-c", TIMED_IMPORT.format(statement)]
    return 1e3 * statistics.median(float(subprocess.check_output(command)) for _ in range(7))


def resident_bytes(field):
    return 1024 * int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1])


def copies_held_while_loading(path):
    trtcompat.load(path).close()  # starts CUDA and TensorRT, which is not the plan's cost
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    before = resident_bytes("VmRSS")
    with trtcompat.load(path):
        return [(resident_bytes(f) - before) / path.stat().st_size for f in ("VmHWM", "VmRSS")]


if __name__ == "__main__":
    print(f"import trtcompat, after NumPy: {import_milliseconds(''):.1f} ms")
    print(f"with the engine's modules: {import_milliseconds('trtcompat.load'):.1f} ms")
    for plan in sys.argv[1:]:
        peak, kept = copies_held_while_loading(Path(plan))
        print(f"loading {Path(plan).name}: {peak:.2f} copies at the peak, {kept:.2f} afterwards")
