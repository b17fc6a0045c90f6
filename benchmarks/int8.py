"""trtcompat's INT8 beside TensorRT's own calibrator, on a real GPU with TensorRT 8.5 to 10.

    python -m benchmarks.int8 resnet18.onnx photo.jpg ...

The model is the one that `python -m benchmarks.models` writes. Crops of every other photo
calibrate, and crops of the rest are scored against onnxruntime in FP32. Needs Pillow.
"""

import argparse
import contextlib
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from onnx import TensorProto

from benchmarks.models import Graph
from benchmarks.precision import Bench, relative_error
from trtcompat import precision
from trtcompat.builder import build_plan
from trtcompat.builder.model import OnnxModel
from trtcompat.builder.parsing import parse_model
from trtcompat.builder.profiles import add_profiles

SHAPE = (32, 3, 224, 224)
CALIBRATION_BATCHES, SCORED_BATCHES = 4, 8
CALIBRATORS = ("tensorrt", "trtcompat")


def _conv(graph, x, inputs, outputs, size=1, stride=1, group=1):
    shape = (outputs, inputs // group, size, size)
    kernel = graph.weight("", shape, deviation=(2 / np.prod(shape[1:])) ** 0.5)
    weights = graph.constant(kernel), graph.constant(graph.weight("", outputs))
    return graph.add("Conv", x, *weights, strides=[stride] * 2, pads=[size // 2] * 4, group=group)


def inverted_residuals():
    """Blocks as in MobileNetV2, with random weights."""
    graph = Graph()

    def relu6(x):
        return graph.add("Clip", x, graph.constant(0), graph.constant(6))

    x, channels = relu6(_conv(graph, "x", 3, 32, 3, 2)), 32
    for width, stride in ((32, 2), (32, 1), (32, 1), (64, 2), (64, 1), (64, 1)):
        wide = 4 * channels
        y = relu6(_conv(graph, x, channels, wide))
        y = _conv(graph, relu6(_conv(graph, y, wide, wide, 3, stride, wide)), wide, width)
        x, channels = graph.add("Add", x, y) if stride == 1 else y, width
    x = graph.add("GlobalAveragePool", relu6(_conv(graph, x, channels, 256)))
    graph.add("MatMul", graph.add("Flatten", x), graph.constant(graph.weight("", (256, 1000))))
    return graph.finish([("x", TensorProto.FLOAT, ("n", *SHAPE[1:]))], None)


def cross_stage():
    """Blocks, upsampling and a head as in YOLOv5, with random weights."""
    graph = Graph()

    def silu_conv(*arguments):
        x = _conv(graph, *arguments)
        return graph.add("Mul", x, graph.add("Sigmoid", x))

    def stage(x, width):
        x = silu_conv(x, width // 2, width, 3, 2)
        half = width // 2
        y = silu_conv(x, width, half)
        for _ in range(2):
            y = graph.add("Add", y, silu_conv(silu_conv(y, half, half), half, half, 3))
        return silu_conv(graph.add("Concat", y, silu_conv(x, width, half), axis=1), width, width)

    fine = stage(silu_conv("x", 3, 32, 3, 2), 64)
    coarse = silu_conv(stage(fine, 128), 128, 64)
    larger = graph.add("Resize", coarse, "", graph.constant([1, 1, 2, 2]), mode="nearest")
    _conv(graph, silu_conv(graph.add("Concat", larger, fine, axis=1), 128, 64), 64, 8)
    return graph.finish([("x", TensorProto.FLOAT, ("n", *SHAPE[1:]))], None)


def crops(paths, batches):
    from PIL import Image

    random, photos = np.random.default_rng(0), [Image.open(path).convert("RGB") for path in paths]
    arrays = []
    for index in range(batches * SHAPE[0]):
        photo = photos[index % len(photos)]
        side = min(photo.size) * random.uniform(0.5, 1)
        left, top = (random.uniform(0, length - side) for length in photo.size)
        arrays.append(np.asarray(photo.resize(SHAPE[2:], box=(left, top, left + side, top + side))))
    normalised = (np.stack(arrays) / 255 - (0.485, 0.456, 0.406)) / (0.229, 0.224, 0.225)
    return np.ascontiguousarray(normalised.transpose(0, 3, 1, 2), np.float32)


def build(bench, calibrator, model, samples):
    library, profile = bench.library, {"x": SHAPE}
    if calibrator == "trtcompat":
        return build_plan(library, model, precision="int8", profiles=profile, calibration=[samples])
    builder = library.trt.Builder(library.log.logger)
    parsed = parse_model(library, builder, OnnxModel(model))
    config = builder.create_builder_config()
    add_profiles(library, builder, parsed.network, config, profile)

    class Calibrator(precision.Calibrator):
        def get_batch(self, names):
            return [addresses.pop(0)] if addresses else None

    with contextlib.ExitStack() as stack:
        batches = samples.reshape(-1, *SHAPE)
        addresses = [stack.enter_context(bench.on_device(batch)) for batch in batches]
        precision.of(config).int8 = True
        precision.of(config).int8_calibrator = Calibrator()
        return precision.build_serialized_network(builder, parsed.network, config)


def report(bench, name, model, plans, scored):
    """The plans take turns, and each keeps its best time."""
    expected = bench.reference(name, lambda: model, {"x": scored})
    results = {calibrator: [] for calibrator in plans}
    for batch in scored.reshape(-1, *SHAPE):
        for calibrator, plan in plans.items():
            results[calibrator].append(bench.measure(plan, {"x": batch}, rounds=3))
    for calibrator, runs in results.items():
        outputs, times = zip(*runs)
        actual = np.concatenate(outputs)
        same = np.mean(actual.argmax(axis=1) == expected.argmax(axis=1))
        error = relative_error(actual, expected)
        print(
            f"| {name} | {calibrator} | {min(times):.0f} | {error:.4f} | {same:.1%} |", flush=True
        )


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("model", type=Path)
    parser.add_argument("photos", type=Path, nargs="+")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="keep and reuse plans here")
    args = parser.parse_args()
    samples = crops(args.photos[::2], CALIBRATION_BATCHES)
    scored = crops(args.photos[1::2], SCORED_BATCHES)
    models = {
        "resnet18": args.model.read_bytes(),
        "inverted-residuals": inverted_residuals(),
        "cross-stage": cross_stage(),
    }
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(args.keep or Path(scratch), None)
        bench.folder.mkdir(parents=True, exist_ok=True)
        with bench.provider.context.active():
            print(f"{bench.library} on {bench.provider.device_name()}")
            print("| model | calibrator | GPU time (us) | relative error | same top class |")
            print("|---|---|--:|--:|--:|")
            for name, model in models.items():
                plans = {
                    by: bench.plan(f"{name}-{by}", partial(build, bench, by, model, samples))
                    for by in CALIBRATORS
                }
                report(bench, name, model, plans, scored)


if __name__ == "__main__":
    main()
