"""Time `trtcompat check` and `trtcompat port` on generated TensorRT scripts of 300 lines.

python benchmarks/porter.py [--files 1000 10000]
"""

import argparse
import os
import resource
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

LINES = 300

TENSORRT_CODE = '''\
"""Build a model and run it, as scripts did on TensorRT 8."""

import numpy as np
import pycuda.autoinit
import pycuda.driver as cuda
import tensorrt as trt

LOGGER = trt.Logger()


def build(path):
    builder = trt.Builder(LOGGER)
    network = builder.create_network(1 << int(trt.NetworkDefinitionCreationFlag.EXPLICIT_BATCH))
    parser = trt.OnnxParser(network, LOGGER)
    if not parser.parse_from_file(path):
        raise RuntimeError(parser.get_error(0))
    config = builder.create_builder_config()
    config.max_workspace_size = 1 << 30
    builder.max_batch_size = 1
    return builder.build_engine(network, config)


class Model:
    def __init__(self, path):
        self.engine = build(path)
        self.context = self.engine.create_execution_context()
        self.stream = cuda.Stream()
        self.inputs, self.outputs, self.bindings = [], [], []
        for index in range(self.engine.num_bindings):
            size = trt.volume(self.engine.get_binding_shape(index)) * self.engine.max_batch_size
            host = cuda.pagelocked_empty(size, trt.nptype(self.engine.get_binding_dtype(index)))
            device = cuda.mem_alloc(host.nbytes)
            self.bindings.append(int(device))
            side = self.inputs if self.engine.binding_is_input(index) else self.outputs
            side.append((host, device))

    def __call__(self, name, array):
        self.context.set_binding_shape(self.engine.get_binding_index(name), array.shape)
        cuda.memcpy_htod_async(self.inputs[0][1], array, self.stream)
        self.context.execute_async_v2(self.bindings, self.stream.handle)
        for host, device in self.outputs:
            cuda.memcpy_dtoh_async(host, device, self.stream)
        self.stream.synchronize()
        return [host for host, _ in self.outputs]
'''

OTHER_CODE = '''

def select_{number}(boxes, scores, threshold=0.5):
    """Keep the boxes that overlap no better one."""
    order, kept = scores.argsort()[::-1], []
    while order.size > 0:
        best = order[0]
        kept.append(best)
        # The overlap of the best box with each of the others.
        width = np.minimum(boxes[best, 2], boxes[order[1:], 2]) - boxes[best, 0]
        order = order[1:][width <= threshold]
    return kept
'''


def write_scripts(folder: Path, count: int) -> None:
    for index in range(count):
        code = TENSORRT_CODE
        while code.count("\n") < LINES:
            code += OTHER_CODE.format(number=f"{index}_{len(code)}")
        (folder / f"script_{index}.py").write_text(code)


def measure(command: str, folder: Path, expected_status: int) -> tuple:
    """Return wall seconds, CPU seconds, and the peak megabytes of the largest process."""
    start = time.perf_counter()
    arguments = [sys.executable, "-m", "trtcompat", command, str(folder)]
    status = subprocess.run(arguments, stdout=subprocess.DEVNULL, check=False).returncode
    wall = time.perf_counter() - start
    if status != expected_status:
        raise SystemExit(f"`trtcompat {command}` exited with {status}, not {expected_status}")
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    unit = 1 if sys.platform == "darwin" else 1024
    return wall, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * unit / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", type=int, nargs="+", default=[1000, 10000])
    counts = parser.parse_args().files
    print(f"{os.cpu_count()} cores, Python {sys.version.split()[0]}")
    print("command   files   wall s    CPU s   MB in the largest process")
    for count in counts:
        with tempfile.TemporaryDirectory() as folder:
            write_scripts(Path(folder), count)
            for command, status in (("check", 1), ("port", 0)):
                # A fresh parent each time, since its children's usage only ever adds up.
                with ProcessPoolExecutor(1) as parent:
                    wall, cpu, peak = parent.submit(measure, command, Path(folder), status).result()
                print(f"{command:7}{count:8}{wall:9.1f}{cpu:9.1f}{peak:9.0f}", flush=True)


if __name__ == "__main__":
    main()
