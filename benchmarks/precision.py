"""Size, GPU time and error of each precision, on a real GPU with TensorRT 8.5 or later.

    python -m benchmarks.precision fp16
    python -m benchmarks.precision int8 resnet18.onnx photos.npy

`int8` compares trtcompat's calibration with TensorRT's own, so it needs TensorRT 8 to 10. It
takes the model that `python -m benchmarks.models` writes, and normalised (n, 3, 224, 224) images:
every other one calibrates, and the rest are scored against onnxruntime in FP32.
"""

import argparse
import contextlib
import statistics
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks import models
from trtcompat.backends.library import find_tensorrt
from trtcompat.builder import build_plan
from trtcompat.builder.model import OnnxModel
from trtcompat.builder.parsing import parse_model
from trtcompat.builder.profiles import add_profiles
from trtcompat.cuda import find_provider
from trtcompat.dtypes import numpy_dtype
from trtcompat.extras import require_onnxruntime

BATCH = 32
TOKENS = 128


class Bench:
    """Builds and measures. Plans and references are kept in a folder, and reused from there."""

    def __init__(self, folder, only):
        self.library = find_tensorrt()
        self.provider = find_provider()
        self.folder = folder
        self.only = only

    def wants(self, name):
        return self.only is None or name in self.only

    def plan(self, name, build):
        path = self.folder / f"{name}.engine"
        if not path.exists():
            path.write_bytes(build())
        return path.read_bytes()

    def reference(self, name, make_model, feeds):
        path = self.folder / f"{name}.npy"
        if not path.exists():
            onnxruntime = require_onnxruntime("The reference")
            session = onnxruntime.InferenceSession(make_model(), providers=["CPUExecutionProvider"])
            np.save(path, session.run(["y"], feeds)[0])
        return np.load(path)

    @contextlib.contextmanager
    def on_device(self, array):
        array = np.ascontiguousarray(array)
        address = self.provider.allocate(array.nbytes)
        try:
            with contextlib.closing(self.provider.create_stream()) as stream:
                stream.upload(address, array.ctypes.data, array.nbytes)
                stream.synchronize()
            yield address
        finally:
            self.provider.free(address)

    def measure(self, plan, feeds, rounds=9, replays=20):
        """The output y, and the median microseconds of back-to-back CUDA graph replays."""
        runtime = self.library.trt.Runtime(self.library.log.logger)
        engine = runtime.deserialize_cuda_engine(plan)
        context = engine.create_execution_context()
        with contextlib.ExitStack() as stack:
            for name, array in feeds.items():
                context.set_input_shape(name, array.shape)
            arrays = {}
            for name in engine:
                shape = tuple(context.get_tensor_shape(name))
                dtype = numpy_dtype(engine.get_tensor_dtype(name))
                arrays[name] = feeds.get(name, np.zeros(shape, dtype)).astype(dtype)
                context.set_tensor_address(name, stack.enter_context(self.on_device(arrays[name])))
            stream = stack.enter_context(contextlib.closing(self.provider.create_stream()))
            enqueue = partial(context.execute_async_v3, stream.handle)
            if not enqueue():
                raise RuntimeError(self.library.log.take_error())
            graph = self.provider.driver.capture(stream.raw, enqueue)
            stack.callback(graph.close)
            times = []
            for _ in range(rounds):
                stream.synchronize()
                start = time.perf_counter()
                for _ in range(replays):
                    graph.launch()
                stream.synchronize()
                times.append((time.perf_counter() - start) / replays * 1e6)
            y = arrays["y"]
            stream.download(y.ctypes.data, context.get_tensor_address("y"), y.nbytes)
            stream.synchronize()
        return y, statistics.median(times)


def relative_error(actual, expected):
    return np.linalg.norm(actual.astype(np.float64) - expected) / np.linalg.norm(expected)


def compare_fp16(bench):
    random = np.random.default_rng(0)
    images = {"x": random.standard_normal((BATCH, 3, 224, 224), np.float32)}
    mask = np.arange(TOKENS) < random.integers(8, TOKENS, (BATCH, 1))
    text = {"ids": random.integers(0, 4096, (BATCH, TOKENS)), "mask": mask.astype(np.int64)}
    cases = {
        "resnet18": (models.resnet18, images),
        "transformer": (models.transformer, text),
        "transformer-large-values": (
            partial(models.transformer, opset=13, embedding_scale=300),
            text,
        ),
    }
    print(
        "| model | precision | plan (MiB) | GPU time (us) | relative error |\n|---|---|--:|--:|--:|"
    )
    for name, (make_model, feeds) in cases.items():
        if bench.wants(name):
            _report_precisions(bench, name, make_model, feeds)


def _report_precisions(bench, name, make_model, feeds):
    def build(precision):
        profile = {input_name: array.shape for input_name, array in feeds.items()}
        return build_plan(bench.library, make_model(), precision=precision, profiles=profile)

    expected = bench.reference(name, make_model, feeds)
    for precision in ("fp32", "fp16"):
        plan = bench.plan(f"{name}-{precision}", partial(build, precision))
        actual, time_taken = bench.measure(plan, feeds)
        error = relative_error(actual, expected)
        print(
            f"| {name} | {precision} | {len(plan) / 2**20:.1f} | {time_taken:.0f} | {error:.1e} |"
        )


def compare_int8(bench, model, photos):
    size = min(BATCH, len(photos) // 2)
    batches, scored = (_whole_batches(photos[start::2], size) for start in (0, 1))
    profile = {"x": batches[0].shape}
    cache = bench.folder / "tensorrt.cache"
    ours = partial(build_plan, bench.library, model, precision="int8", profiles=profile)
    builds = {
        "tensorrt-entropy": partial(_calibrated_by_tensorrt, bench, model, profile, batches, cache),
        "trtcompat-entropy": partial(ours, calibration=batches),
        "trtcompat-minmax": partial(ours, calibration=batches, calibration_method="minmax"),
        "trtcompat-from-tensorrt-cache": partial(ours, calibration_cache=cache),
    }
    print(f"{size * len(batches)} images calibrate, {size * len(scored)} are scored; batch {size}")
    print("| calibration | plan (MiB) | GPU time (us) | relative error | same top-1 |")
    print("|---|--:|--:|--:|--:|")
    for name in filter(bench.wants, builds):
        plan = bench.plan(name, builds[name])
        expected = bench.reference(f"{name}-expected", lambda: model, {"x": np.concatenate(scored)})
        outputs, times = zip(*(bench.measure(plan, {"x": batch}) for batch in scored))
        logits = np.concatenate(outputs)
        same = np.sum(logits.argmax(axis=1) == expected.argmax(axis=1))
        print(
            f"| {name} | {len(plan) / 2**20:.1f} "
            f"| {statistics.median(times):.0f} "
            f"| {relative_error(logits, expected):.3f} | {same} of {len(logits)} |"
        )


def _whole_batches(images, size):
    return [images[start : start + size] for start in range(0, len(images) - size + 1, size)]


def _calibrated_by_tensorrt(bench, model, profile, batches, cache):
    library, trt = bench.library, bench.library.trt
    builder = trt.Builder(library.log.logger)
    parsed = parse_model(library, builder, OnnxModel(model))
    config = builder.create_builder_config()
    add_profiles(library, builder, parsed.network, config, profile)
    config.set_flag(trt.BuilderFlag.INT8)

    class Calibrator(trt.IInt8EntropyCalibrator2):
        def get_batch_size(self):
            return 1

        def get_batch(self, names):
            return [addresses.pop(0)] if addresses else None

        def read_calibration_cache(self):
            return None

        def write_calibration_cache(self, data):
            cache.write_bytes(data)

    with contextlib.ExitStack() as stack:
        addresses = [stack.enter_context(bench.on_device(batch)) for batch in batches]
        calibrator = Calibrator()  # the config holds no reference to it
        config.int8_calibrator = calibrator
        return builder.build_serialized_network(parsed.network, config)


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="keep and reuse plans here")
    parser.add_argument("--only", action="append", metavar="ROW", help="measure just these rows")
    comparisons = parser.add_subparsers(dest="comparison", required=True)
    comparisons.add_parser("fp16")
    int8 = comparisons.add_parser("int8")
    int8.add_argument("model", type=Path)
    int8.add_argument("photos", type=Path)
    args = parser.parse_args()

    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(args.keep or Path(scratch), args.only)
        bench.folder.mkdir(parents=True, exist_ok=True)
        with bench.provider.context.active():
            print(f"{bench.library} on {bench.provider.device_name()}")
            if args.comparison == "fp16":
                compare_fp16(bench)
            else:
                compare_int8(bench, args.model.read_bytes(), np.load(args.photos))


if __name__ == "__main__":
    main()
