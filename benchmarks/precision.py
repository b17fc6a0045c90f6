"""The error and the GPU time of FP16 and BF16 builds, on a real GPU.

    python -m benchmarks.precision accuracy FOLDER/NAME.onnx ...
    python -m benchmarks.precision speed resnet50 vit_base_patch16_224 ...

`accuracy` takes what `python -m benchmarks.pretrained` writes, and compares with onnxruntime in
FP32. `speed` takes the names of timm's models, bert or llama, and needs torch with CUDA. It times
an FP16 build of each against the same model exported in half.
"""

import argparse
import contextlib
import io
import statistics
import time
from functools import partial
from pathlib import Path

import numpy as np

import trtcompat
from trtcompat.backends.library import find_tensorrt
from trtcompat.builder import build_plan
from trtcompat.builder.half_formats import BF16, FP16
from trtcompat.comparison import compare
from trtcompat.cuda import find_provider
from trtcompat.dtypes import numpy_dtype
from trtcompat.extras import require_onnxruntime

BATCH = 32
TURNS = 5
TOKENS = 128
TEXT_SIZE = {
    "num_hidden_layers": 4,
    "hidden_size": 768,
    "num_attention_heads": 12,
    "vocab_size": 4096,
}
TEXT_MODELS = {"bert": {}, "llama": {"intermediate_size": 2048, "use_cache": False}}


class Bench:
    """Builds and measures. Plans and references are kept in a folder, and reused from there."""

    def __init__(self, folder, only=None):
        self.library = find_tensorrt()
        self.provider = find_provider()
        self.folder = folder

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


def report_accuracy(model):
    feeds = dict(np.load(model.with_suffix(".npz")))
    onnxruntime = require_onnxruntime("The reference")
    session = onnxruntime.InferenceSession(str(model), providers=["CPUExecutionProvider"])
    expected = dict(
        zip((output.name for output in session.get_outputs()), session.run(None, feeds))
    )

    def report(label, half, **options):
        with trtcompat.build(model, **options) as engine:
            actual = engine.run(feeds)
        verdicts = {name: compare(actual[name], expected[name], half.tolerance) for name in actual}
        for name, verdict in verdicts.items():
            result = verdict.problem or "ok"
            print(
                f"| {model.stem} | {name} | {label} | {verdict.error:.1e} | {result} |", flush=True
            )
        return not any(verdict.problem for verdict in verdicts.values())

    report("FP32", FP16, precision="fp32")
    passed = report("FP16", FP16, precision="fp16")
    report("BF16", BF16, precision="bf16")
    if not passed:
        report("FP16, calibrated", FP16, precision="fp16", calibration=[feeds])


def untrained(name):
    """A model with random weights, which are as fast as any, and its inputs."""
    import torch

    torch.manual_seed(0)
    if name not in TEXT_MODELS:
        import timm

        model = timm.create_model(name)
        return model, {"x": torch.randn(BATCH, *model.default_cfg["input_size"])}
    import transformers

    config = transformers.AutoConfig.for_model(name, **TEXT_SIZE, **TEXT_MODELS[name])
    mask = torch.arange(TOKENS) < torch.randint(8, TOKENS, (BATCH, 1))
    feeds = {"ids": torch.randint(config.vocab_size, mask.shape), "mask": mask.long()}
    return transformers.AutoModel.from_config(config, attn_implementation="eager"), feeds


def exported(model, feeds, dtype):
    """Computing in that type, between FP32 inputs and outputs."""
    import torch

    class Exported(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.model = model.to("cuda", getattr(torch, dtype))

        def forward(self, x, mask=None):
            if mask is None:
                return self.model(x.to(getattr(torch, dtype))).float()
            return self.model(input_ids=x, attention_mask=mask)[0].float()

    file, arguments = io.BytesIO(), tuple(array.to("cuda") for array in feeds.values())
    options = {"input_names": list(feeds), "output_names": ["y"], "opset_version": 17}
    torch.onnx.export(Exported().eval(), arguments, file, dynamo=False, **options)
    return file.getvalue()


def report_speed(name):
    bench = Bench(Path())
    model, tensors = untrained(name)
    models = [exported(model, tensors, dtype) for dtype in ("float32", "float16")]
    feeds = {key: tensor.numpy() for key, tensor in tensors.items()}
    with bench.provider.context.active():
        plans = [build_plan(bench.library, model, precision="fp16") for model in models]
        turns = [[bench.measure(plan, feeds, rounds=3)[1] for plan in plans] for _ in range(TURNS)]
    ours, theirs = np.min(turns, axis=0)
    print(f"| {name} | {ours:.0f} | {theirs:.0f} | {ours / theirs:.2f} |", flush=True)


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("measure", choices=("accuracy", "speed"))
    parser.add_argument("models", nargs="+")
    args = parser.parse_args()
    print(f"{find_tensorrt()} on {find_provider().device_name()}")
    if args.measure == "accuracy":
        print("| model | output | precision | error | verify |\n|---|---|---|--:|---|")
        for model in args.models:
            report_accuracy(Path(model))
    else:
        print("| model | FP16 build (us) | exported in half (us) | ratio |\n|---|--:|--:|--:|")
        for name in args.models:
            report_speed(name)


if __name__ == "__main__":
    main()
