"""The time of NMS, by NVIDIA's plugin where TensorRT ships it and else by standard layers.

    python -m benchmarks.plugins

The engine holds nothing but NMS, and its inputs are on the GPU already. They have the size of
YOLOv8's, 8400 boxes by 80 classes, and hold a real detector's output for 1 or for 17 photographs.
"""

import statistics
import time

import numpy as np

import trtcompat
from tests.plugins import calling, cases
from trtcompat.backends.library import find_tensorrt
from trtcompat.backends.plugins import is_registered

BOXES = 8400


def scene(photographs):
    boxes, scores = cases.detector()
    tiles = range(-(-BOXES // boxes.shape[1]))
    boxes = np.concatenate([boxes[tile % 2] + 1000 * tile for tile in tiles])
    scores = np.concatenate([scores[tile % 2] * (tile < photographs) for tile in tiles])
    noise = np.random.RandomState(0).uniform(0, 1e-4, scores.shape).astype(np.float32)
    return [boxes[None, :BOXES], (scores + noise)[None, :BOXES]]


def workloads():
    for photographs in (1, 17):
        inputs = scene(photographs)
        yield f"EfficientNMS_TRT, {photographs}", cases.efficient(inputs, max_output_boxes=100)
        yield (
            f"BatchedNMSDynamic_TRT, {photographs}",
            cases.batched(inputs, topK=1000, keepTopK=100),
        )
    for_map = cases.efficient(scene(17), score_threshold=0.001, max_output_boxes=300)
    yield "EfficientNMS_TRT, 17, for mAP", for_map


def measure(engine, case, runs=200):
    """The number of detections, and the median in microseconds."""
    import pycuda.autoprimaryctx  # noqa: F401
    from pycuda import gpuarray

    feed = {name: gpuarray.to_gpu(array) for name, array in calling.feed(case).items()}
    times = []
    for _ in range(runs):
        start = time.perf_counter()
        count = engine.run(feed)["out0"]
        times.append(time.perf_counter() - start)
    return count.item(), statistics.median(times[runs // 4 :]) * 1e6


if __name__ == "__main__":
    library = find_tensorrt()
    for name, case in workloads():
        way = "plugin" if is_registered(library, case.plugin, "1") else "standard layers"
        with trtcompat.build(calling.as_onnx(case).SerializeToString(), progress=False) as engine:
            detections, microseconds = measure(engine, case)
        print(f"{library}, {way}: {name}: {detections} detections, {microseconds:.0f} us")
