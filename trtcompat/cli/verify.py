"""`trtcompat verify`: does a plan answer as its ONNX model does in onnxruntime?"""

from __future__ import annotations

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from trtcompat.cli.feeds import add_feed_options, chosen_feeds
from trtcompat.cli.options import add_plan_options, loaded_engine
from trtcompat.cli.tables import print_table
from trtcompat.errors import InputError
from trtcompat.extras import require_onnxruntime

if TYPE_CHECKING:
    from trtcompat.dtypes import Array

HELP = "compare a plan's outputs with onnxruntime's; exit 1 past the tolerance"

_ONNXRUNTIME_TYPES = {"tensor(float)": "float32", "tensor(double)": "float64"}


def configure(parser: argparse.ArgumentParser) -> None:
    add_plan_options(parser)
    parser.add_argument("model", type=Path, help="the ONNX file that the plan was built from")
    parser.add_argument(
        "--tolerance",
        type=float,
        default=1e-2,
        help="the largest relative L2 error of a float output, or share of differing values in "
        "any other; its parts may be off by a few times that (default 0.01, which suits FP16)",
    )
    add_feed_options(parser)


def main(args: argparse.Namespace) -> int:
    from trtcompat.comparison import checked_tolerance

    tolerance = checked_tolerance(args.tolerance)
    with loaded_engine(args) as engine:
        feeds = chosen_feeds(engine, args)
        actual = engine.run(feeds)
    expected = _run_onnxruntime(args.model, feeds)
    rows = [
        (name, *_judge(actual.get(name), expected.get(name), tolerance))
        for name in {**expected, **actual}
    ]
    print_table(("output", "error", "largest difference", "result"), rows)
    return int(any(row[-1] != "ok" for row in rows))


def _judge(actual: Array | None, expected: Array | None, tolerance: float) -> tuple[str, str, str]:
    import numpy as np

    from trtcompat.comparison import Fault, compare

    if actual is None or expected is None:
        return "", "", f"not in the {'plan' if actual is None else 'model'}"
    verdict = compare(actual, expected, tolerance)
    if verdict.fault in (Fault.SHAPE, Fault.NOT_FINITE):
        return "", "", verdict.problem
    if actual.size and np.isnan(actual).all():
        return "", "", "all NaN, so nothing was compared: give typical inputs with --input"
    return f"{verdict.error:.2e}", f"{verdict.largest_difference:.2e}", verdict.problem or "ok"


def _run_onnxruntime(model: Path, feeds: dict[str, Array]) -> dict[str, Array]:
    from trtcompat.builder.model import OnnxModel
    from trtcompat.builder.stock_plugins import with_standard_nodes

    onnxruntime = require_onnxruntime("`trtcompat verify`")
    stored = OnnxModel.read(model)
    standard = with_standard_nodes(stored)
    try:
        source = str(model) if standard is stored else standard.data  # the path finds external data
        session = onnxruntime.InferenceSession(source, providers=["CPUExecutionProvider"])
        # TensorRT 8 narrows int64, and a file may hold any type that `run` converts.
        types = {
            value.name: _ONNXRUNTIME_TYPES.get(value.type, value.type[len("tensor(") : -1])
            for value in session.get_inputs()
        }
        arrays = {name: a.astype(types.get(name, a.dtype)) for name, a in feeds.items()}
        results = session.run(None, arrays)
    except Exception as error:  # onnxruntime's exceptions share no base
        raise InputError(
            f"onnxruntime cannot run {str(model)!r}: {error}\nName the ONNX file that the plan "
            "was built from. A model with custom plugins cannot be verified."
        ) from error
    return {output.name: result for output, result in zip(session.get_outputs(), results)}
