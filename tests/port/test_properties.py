"""Seeded random programs, and code that has nothing to do with TensorRT."""

import ast
import random
import re
import sysconfig
import textwrap
from pathlib import Path

import numpy as np
import pytest

from tests.port.support import PARSED, READY, port_bytes, processed
from trtcompat.port.processing import Mode

EXPRESSIONS = [
    "engine.num_bindings",
    "len(engine)",
    "engine.max_batch_size",
    "engine.get_binding_index(@)",
    "engine[@]",
    "engine.binding_is_input(@)",
    "not engine.binding_is_input(index=@)",
    "engine.binding_is_input",
    "engine.get_profile_shape(0,  #\n @)",
    "context.set_binding_shape(@, shape=@)",
    "context.execute_async_v2(  #\n[@], stream_handle=@  #\n)",
    "context.execute(1, @)",
    "builder.build_engine(network, @)",
    "network.add_fully_connected(@, 2, w)",
    "(1 << int(trt.TacticSource.CUDNN) | (@))",
    "1 << int(trt.NetworkDefinitionCreationFlag.EXPLICIT_BATCH)",
    "trt.BuilderFlag.FP16",
    "trt.__version__[0] < '7'",
    "np.float",
    "cuda.mem_alloc(@)",
    "f'é{engine.num_bindings}{engine.binding_is_input(0)}'",
    "(@) * (@)",
    "[@ for i in range(2)]",
    "(lambda: @)",
]
STATEMENTS = [
    "@",
    "value = @",
    "config.max_workspace_size = (@)",
    "builder.max_batch_size = @",
    "builder.fp16_mode = @",
    "builder.build_cuda_engine(network)",
    "config.set_flag(trt.BuilderFlag.STRICT_TYPES)",
    "context.destroy()",
    "from cuda import cudart",
]
BLOCKS = ["if @:", "for i in @:", "def f(key):", "class C:", "with @ as w:", "while @:"]


def fill(rng, template, depth):
    def part(_):
        options = EXPRESSIONS if depth and rng.random() < 0.8 else ["0", "key", "'x'"]
        return fill(rng, rng.choice(options), depth - 1)

    return re.sub("@", part, template)


def block(rng, indent, depth):
    lines = []
    for _ in range(rng.randint(1, 3)):
        simple = "; ".join(
            fill(rng, rng.choice(STATEMENTS), 2) for _ in range(rng.choice([1, 1, 2]))
        )
        header = fill(rng, rng.choice(BLOCKS), 1)
        nested = depth and f"{header}\n{textwrap.indent(block(rng, indent, depth - 1), indent)}"
        lines.append(rng.choice([simple, f"{simple}  #", f"{header} {simple}", nested or simple]))
    return "\n".join(lines)


def program(rng):
    prelude = READY + PARSED + "config = builder.create_builder_config()\n"
    code = prelude + block(rng, rng.choice(["\t", "  ", "    "]), 2) + rng.choice(["", "\n"])
    numbers = iter(range(10_000))
    code = re.sub("#", lambda _: f"# comment {next(numbers)}.", code)
    return code.replace("\n", rng.choice(["\n", "\r\n"]))


@pytest.mark.parametrize("seed", range(150))
def test_output_parses_keeps_comments_and_is_final(seed):
    rng = random.Random(seed)
    code = program(rng)
    settings = {"target": rng.choice([10, 11]), "memory": rng.choice(["keep", "cuda-python"])}
    ported = port_bytes(code.encode(), **settings).decode()
    ast.parse(ported)
    comments = [sorted(re.findall(r"# comment \d+\.", text)) for text in (code, ported)]
    assert comments[0] == comments[1]
    assert ported.count("\r\n") == (ported.count("\n") if "\r" in code else 0)


@pytest.mark.parametrize(
    "folder",
    [Path(sysconfig.get_path("stdlib"), "sqlite3"), Path(np.__file__).parent / "polynomial"],
    ids=["sqlite3", "numpy"],
)
def test_other_code_is_left_alone_even_beside_tensorrt(folder):
    paths = sorted(folder.glob("*.py"))
    assert paths
    for path in paths:
        data = path.read_bytes() + b"\nimport tensorrt\n"
        result, after = processed(data, Mode.WRITE, target=11)
        assert (result.problem, result.diagnostics, after) == ("", [], data)
