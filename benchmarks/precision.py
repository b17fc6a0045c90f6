"""The error and the GPU time of FP16 and BF16 builds, on a real GPU.

    python -m benchmarks.precision accuracy FOLDER smollm2 detr ...
    python -m benchmarks.precision speed FOLDER resnet50 vit_base_patch16_224 ...

`accuracy` takes what `python -m benchmarks.pretrained` writes, and compares with onnxruntime in
FP32. `speed` takes the names of timm's models, bert or llama, and needs torch with CUDA. It times
an FP16 build of each against the same model exported in half, and keeps the plans in the folder.
"""

import argparse
import contextlib
import io
from pathlib import Path

import numpy as np

import trtcompat
from benchmarks.gpu_time import Bench
from trtcompat.builder import build_plan
from trtcompat.builder.half_formats import BF16, FP16
from trtcompat.comparison import compare
from trtcompat.extras import require_onnxruntime

BATCH = 32
TURNS = 9
TOKENS = 128
TEXT_SIZE = {
    "num_hidden_layers": 4,
    "hidden_size": 768,
    "num_attention_heads": 12,
    "vocab_size": 4096,
}
TEXT_MODELS = {"bert": {}, "llama": {"intermediate_size": 2048, "use_cache": False}}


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
        for key, weights in model.named_parameters():
            if key.endswith("gamma"):  # training raises these from 1e-6, which stays FP32
                torch.nn.init.uniform_(weights, 0.05, 0.5)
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


def report_speed(bench, name):
    inputs = bench.folder / f"{name}.npz"
    # Without a precision, a strongly typed TensorRT keeps the model's own types.
    builds = {"float32": {"precision": "fp16"}, "float16": {}}
    plans = {dtype: bench.folder / f"{name}-{dtype}.engine" for dtype in builds}
    if not inputs.exists():
        model, tensors = untrained(name)
        for dtype, options in builds.items():
            plan = build_plan(bench.library, exported(model, tensors, dtype), **options)
            plans[dtype].write_bytes(plan)
        np.savez(inputs, **{key: tensor.numpy() for key, tensor in tensors.items()})
    feeds = dict(np.load(inputs))
    with bench.provider.context.active(), contextlib.ExitStack() as stack:
        runs = [stack.enter_context(bench.captured(p.read_bytes(), feeds)) for p in plans.values()]
        turns = [[run.microseconds(rounds=1, replays=5) for run in runs] for _ in range(TURNS)]
    ours, theirs = np.median(turns, axis=0)
    print(f"| {name} | {ours:.0f} | {theirs:.0f} | {ours / theirs:.2f} |", flush=True)


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("measure", choices=("accuracy", "speed"))
    parser.add_argument("folder", type=Path)
    parser.add_argument("models", nargs="+")
    args = parser.parse_args()
    args.folder.mkdir(parents=True, exist_ok=True)
    bench = Bench(args.folder)
    print(f"{bench.library} on {bench.provider.device_name()}")
    if args.measure == "accuracy":
        print("| model | output | precision | error | verify |\n|---|---|---|--:|---|")
        for name in args.models:
            report_accuracy(args.folder / f"{name}.onnx")
    else:
        print("| model | FP16 build (us) | exported in half (us) | ratio |\n|---|--:|--:|--:|")
        for name in args.models:
            report_speed(bench, name)


if __name__ == "__main__":
    main()
