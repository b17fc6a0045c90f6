"""trtcompat's INT8 beside TensorRT's own calibrator, on a real GPU with TensorRT 8.5 to 10.

    python -m benchmarks.int8 FOLDER photo.jpg ...

Crops of every other photo calibrate, and crops of the rest are scored against onnxruntime in FP32.
Models, plans and caches are kept in the folder. Needs Pillow, huggingface_hub and safetensors.
"""

import argparse
import contextlib
from functools import partial
from pathlib import Path

import numpy as np
from onnx import TensorProto

from benchmarks.gpu_time import Bench, relative_error
from benchmarks.models import Graph, pretrained_resnet18
from trtcompat import precision
from trtcompat.builder import build_plan
from trtcompat.builder.model import OnnxModel
from trtcompat.builder.parsing import parse_model
from trtcompat.builder.profiles import add_profiles
from trtcompat.builder.timing_cache import timing_cache_file

SHAPE = (32, 3, 224, 224)
CALIBRATION_BATCHES, SCORED_BATCHES = 4, 8
CALIBRATORS = ("tensorrt", "trtcompat")


def mobilenet_v2():
    """The pretrained timm/mobilenetv2_100.ra_in1k, with its batch norms folded in."""
    from huggingface_hub import hf_hub_download
    from safetensors.numpy import load_file

    weights = load_file(hf_hub_download("timm/mobilenetv2_100.ra_in1k", "model.safetensors"))
    graph = Graph()

    def conv(x, block, name, number, stride=1, relu6=True):
        kernel, norm = weights[f"{block}{name}.weight"], f"{block}bn{number}"
        scale = weights[f"{norm}.weight"] / np.sqrt(weights[f"{norm}.running_var"] + 1e-5)
        bias = weights[f"{norm}.bias"] - weights[f"{norm}.running_mean"] * scale
        group = len(kernel) if name == "conv_dw" else 1
        x = _conv(graph, x, kernel * scale[:, None, None, None], bias, stride, group)
        return graph.add("Clip", x, graph.constant(0), graph.constant(6)) if relu6 else x

    x = conv(conv("x", "", "conv_stem", 1, stride=2), "blocks.0.0.", "conv_dw", 1)
    x = conv(x, "blocks.0.0.", "conv_pw", 2, relu6=False)
    for stage, (count, stride) in enumerate(((2, 2), (3, 2), (4, 2), (3, 1), (3, 2), (1, 1)), 1):
        for index in range(count):
            block = f"blocks.{stage}.{index}."
            y = conv(conv(x, block, "conv_pw", 1), block, "conv_dw", 2, 1 if index else stride)
            y = conv(y, block, "conv_pwl", 3, relu6=False)
            x = graph.add("Add", y, x) if index else y
    x = graph.add("Flatten", graph.add("GlobalAveragePool", conv(x, "", "conv_head", 2)))
    head = (graph.constant(weights[f"classifier.{name}"]) for name in ("weight", "bias"))
    graph.add("Gemm", x, *head, transB=1)
    return graph.finish([("x", TensorProto.FLOAT, ("n", *SHAPE[1:]))], None)


def cross_stage():
    """Three blocks as in YOLOv5, with SiLU, residuals and concatenations, and random weights."""
    graph, width = Graph(), 64

    def conv(x, inputs=width, size=1, stride=1):
        kernel = graph.weight("", (width, inputs, size, size), deviation=(2 / inputs) ** 0.5)
        return _conv(graph, x, kernel / size, graph.weight("", width), stride)

    def silu(x):
        return graph.add("Mul", x, graph.add("Sigmoid", x))

    def joined(*parts):
        return silu(conv(graph.add("Concat", *parts, axis=1), 2 * width))

    x = stem = silu(conv("x", 3, size=5, stride=4))
    for _ in range(3):
        y = silu(conv(x))
        for _ in range(2):
            y = graph.add("Add", y, silu(conv(silu(conv(y)), size=3)))
        x = joined(y, silu(conv(x)))
    joined(x, stem)
    return graph.finish([("x", TensorProto.FLOAT, ("n", *SHAPE[1:]))], None)


def _conv(graph, x, kernel, bias, stride, group=1):
    weights, pads = map(graph.constant, (kernel, bias)), [kernel.shape[-1] // 2] * 4
    return graph.add("Conv", x, *weights, strides=[stride] * 2, pads=pads, group=group)


MODELS = {"resnet18": pretrained_resnet18, "mobilenet-v2": mobilenet_v2, "yolo-like": cross_stage}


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


def build(bench, calibrator, path, samples):
    library, profile = bench.library, {"x": SHAPE}
    cache, timings = path.with_suffix(f".{calibrator}.cache"), bench.folder / "timing.cache"
    if calibrator == "trtcompat":
        options = {"calibration": [samples], "calibration_cache": cache, "timing_cache": timings}
        return build_plan(library, path, precision="int8", profiles=profile, **options)
    builder = library.trt.Builder(library.log.logger)
    parsed = parse_model(library, builder, OnnxModel.read(path))
    config = builder.create_builder_config()
    add_profiles(library, builder, parsed.network, config, profile)

    class Calibrator(precision.Calibrator):
        def get_batch(self, names):
            return [addresses.pop(0)] if addresses else None

        def write_calibration_cache(self, data):
            cache.write_bytes(data)

    with contextlib.ExitStack() as stack:
        stack.enter_context(timing_cache_file(library, config, timings))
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
    parser.add_argument("folder", type=Path)
    parser.add_argument("photos", type=Path, nargs="+")
    args = parser.parse_args()
    samples = crops(args.photos[::2], CALIBRATION_BATCHES)
    scored = crops(args.photos[1::2], SCORED_BATCHES)
    args.folder.mkdir(parents=True, exist_ok=True)
    bench = Bench(args.folder)
    with bench.provider.context.active():
        print(f"{bench.library} on {bench.provider.device_name()}")
        print("| model | calibrator | GPU time (us) | relative error | same top class |")
        print("|---|---|--:|--:|--:|")
        for name, make in MODELS.items():
            path = args.folder / f"{name}.onnx"
            if not path.exists():
                path.write_bytes(make())
            plans = {
                by: bench.plan(f"{name}-{by}", partial(build, bench, by, path, samples))
                for by in CALIBRATORS
            }
            report(bench, name, path.read_bytes(), plans, scored)


if __name__ == "__main__":
    main()
