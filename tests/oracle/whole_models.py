"""Whole models that public converters build layer by layer, against torch. Needs a GPU.

    PYTHONPATH=torch2trt python -m tests.oracle.whole_models tensorrtx [PATTERN]

The two folders are clones of NVIDIA-AI-IOT/torch2trt and wang-xinyu/tensorrtx.
"""

import importlib
import re
import sys
from pathlib import Path

import trtcompat
from tests.oracle.isolation import run_batches
from tests.shim.building.old_style import relative_error, run

CLASSIFIERS = "resnet18 mobilenet_v2 squeezenet1_1 densenet121 alexnet vgg11_bn resnet50 mnasnet1_0"
CLASSIFIERS += " resnext50_32x4d shufflenet_v2_x1_0 mobilenet_v3_small efficientnet_b0 googlenet"
SEGMENTERS = "deeplabv3_resnet50 fcn_resnet50 lraspp_mobilenet_v3_large"
#: Each of tensorrtx's builders that takes the weights of a torchvision model, and that model.
BUILDERS = {
    "alexnet": "alexnet",
    "densenet121": "densenet121",
    "mobilenet_v2": "mobilenet_v2",
    "resnet50": "resnet50",
    "wide_resnet50": "wide_resnet50_2",
}
NAMES = [f"tensorrtx {name}" for name in BUILDERS] + [
    f"torch2trt {name} {precision}"
    for precision in ("fp32", "fp16")
    for name in f"{CLASSIFIERS} {SEGMENTERS}".split()
]


def random_model(name, images):
    """No weight keeps its trivial start, and each batch norm has the statistics of real input."""
    import torch
    from torchvision.models import get_model

    class FirstOutput(torch.nn.Sequential):
        def forward(self, x):
            return self[0](x)["out"]

    written_out = {  # torch2trt skips these, with a warning
        torch.nn.ReLU6: lambda x: torch.nn.functional.relu6(x),
        torch.nn.Hardsigmoid: lambda x: torch.nn.functional.relu6(x + 3) / 6,
        torch.nn.Hardswish: lambda x: x * torch.nn.functional.relu6(x + 3) / 6,
    }
    is_segmenter = name in SEGMENTERS.split()
    model = get_model(name, **({"weights_backbone": None} if is_segmenter else {})).cuda()
    for module in model.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.momentum = 1.0
            torch.nn.init.uniform_(module.weight, 0.25, 0.75)
            torch.nn.init.normal_(module.bias, 0.5, 0.2)
        elif type(module) in written_out:
            module.forward = written_out[type(module)]
        elif isinstance(module, (torch.nn.Conv2d, torch.nn.Linear)):
            torch.nn.init.kaiming_normal_(module.weight)
            if module.bias is not None:
                torch.nn.init.normal_(module.bias, 0, 0.1)
    model(images)
    return (FirstOutput(model) if is_segmenter else model).eval()


def by_torch2trt(name, images, precision):
    from torch2trt import torch2trt

    model, image = random_model(name, images), images[:1]
    converted = torch2trt(model, [image], fp16_mode=precision == "fp16")
    return converted(image).cpu().numpy(), model(image).cpu().numpy()


def by_tensorrtx(name, images):
    import tensorrt as trt

    model, image = random_model(BUILDERS[name], images), images[:1]
    weights = {key: value.cpu().numpy().ravel() for key, value in model.state_dict().items()}
    sys.path.insert(0, str(next(Path(sys.argv[1]).rglob(f"{name}.py")).parent))
    script = importlib.import_module(name)
    script.load_weights = lambda path: weights
    builder = trt.Builder(trt.Logger(trt.Logger.ERROR))
    engine = script.create_engine(1, builder, builder.create_builder_config(), trt.float32)
    found = run(engine, {"data": image.cpu().numpy()}, batch_size=1)["prob"]
    return found.reshape(1, -1), model(image).cpu().numpy()


CONVERTERS = {"torch2trt": by_torch2trt, "tensorrtx": by_tensorrtx}


def _start():
    import torch

    trtcompat.install(written_for=8, packages=["torch2trt"])
    trtcompat.install(written_for=7, packages=BUILDERS)
    sys.modules["pycuda.autoinit"] = importlib.import_module("pycuda.autoprimaryctx")  # torch's
    torch.backends.cudnn.allow_tf32 = False
    torch.set_grad_enabled(False)

    def error_of(name):
        converter, model, *options = name.split()
        torch.manual_seed(0)
        images = torch.randn(8, 3, 224, 224).cuda()
        try:
            return f"{relative_error(*CONVERTERS[converter](model, images, *options)):.1e}"
        except Exception as error:
            return repr(error)

    return lambda batch: {name: error_of(name) for name in batch}


if __name__ == "__main__":
    wanted = [[name] for name in NAMES if re.search("".join(sys.argv[2:]), name)]
    run_batches(_start, wanted, lambda errors: print(*errors.popitem(), flush=True), processes=1)
