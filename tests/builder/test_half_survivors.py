"""Whole numbers, positions, coordinates and bounds come through an FP16 or BF16 build intact."""

import numpy as np
import pytest

import trtcompat
from tests.builder.models import F, T, normal
from tests.support.models import node, onnx_model, reference

pytestmark = pytest.mark.versions("11.4")

FREQUENCIES = np.float32(1e-4 ** np.linspace(0, 1, 16))
POSITIONS = np.arange(3000, 4024).reshape(-1, 1)
POINTS = np.float32(np.random.default_rng(0).uniform(0, 4000, (64, 3)))
IDS = np.int32([2049, 10003, 21001])
# Each starts a graph with a narrow product whose result, "zeros", is exact.
PRODUCT = node("MatMul", ["nothing", "w"], ["zeros"])

CASES = {
    "rotary angles of float positions": (
        [node("MatMul", ["x", "k"], ["a"]), node("Cos", ["a"], ["y"])],
        np.float32(POSITIONS),
        {"k": FREQUENCIES[None]},
    ),
    "rotary angles by einsum": (
        [
            node("Cast", ["x"], ["p"], to=F),
            node("Einsum", ["p", "k"], ["a"], equation="ik,kj->ij"),
            node("Concat", ["a", "a"], ["both"], axis=1),
            node("Sin", ["both"], ["y"]),
        ],
        np.int32(POSITIONS),
        {"k": FREQUENCIES[None]},
    ),
    "Fourier features": (
        [node("MatMul", ["x", "k"], ["a"]), node("Sin", ["a"], ["y"])],
        normal(64, 16, deviation=20),
        {"k": normal(16, 16)},
    ),
    "a product of counts": (
        [node("Cast", ["x"], ["p"], to=F), node("MatMul", ["p", "k"], ["y"])],
        np.int32(POSITIONS).reshape(-1, 16),
        {"k": np.float32(np.eye(16) - np.eye(16, k=1))},
    ),
    "a table of ids": ([node("Gather", ["k", "x"], ["y"])], IDS, {"k": np.float32(range(21843))}),
    "a table of coordinates": (
        [node("Gather", ["k", "x"], ["y"])],
        IDS,
        {"k": np.float32(range(21843)) / 7},
    ),
    "ids chosen by a product": (
        [node("MatMul", ["x", "k"], ["y"])],
        np.eye(16, dtype=np.float32),
        {"k": np.float32(POSITIONS).reshape(16, -1)},
    ),
    "an affine map of points": (
        [node("MatMul", ["x", "k"], ["y"])],
        POINTS,
        {"k": np.float32([[0.8, -0.6, 0], [0.6, 0.8, 0], [320, 240, 1]])},
    ),
    "boxes from a grid": (
        [
            node("Sigmoid", ["zeros"], ["s"]),
            node("Add", ["s", "k"], ["cells"]),
            node("Mul", ["cells", "stride"], ["y"]),
        ],
        None,
        {"k": POINTS[:16, :1] / 32, "stride": np.float32(32)},
    ),
    "corners from centres": (
        [
            node("Add", ["zeros", "k"], ["all"]),
            node("Reshape", ["all", "rows"], ["boxes"]),
            node("MatMul", ["boxes", "corners"], ["y"]),
        ],
        None,
        {
            "k": POINTS[:16, :1],
            "rows": np.int64([-1, 4]),
            "corners": np.float32(
                [[1, 0, 1, 0], [0, 1, 0, 1], [-0.5, 0, 0.5, 0], [0, -0.5, 0, 0.5]]
            ),
        },
    ),
    "anchors beside features": (
        [node("Concat", ["zeros", "k"], ["y"], axis=1)],
        None,
        {"k": POINTS[:16]},
    ),
    "a cell's index": (
        [node("Add", ["zeros", "k"], ["a"]), node("Floor", ["a"], ["y"])],
        None,
        {"k": np.float32(range(16)) + np.float32(99.99)},
    ),
    "the log of a clipped value": (
        [node("Clip", ["zeros", "k"], ["c"]), node("Log", ["c"], ["y"])],
        None,
        {"k": np.float32(1e-10)},
    ),
    "a clipped divisor": (
        [node("Clip", ["zeros", "k"], ["c"]), node("Div", ["zeros", "c"], ["y"])],
        None,
        {"k": np.float32(1e-12)},
    ),
    "the log of a small probability": (
        [
            node("Add", ["zeros", "k"], ["a"]),
            node("Softmax", ["a"], ["s"]),
            node("Log", ["s"], ["y"]),
        ],
        None,
        {"k": np.float32(range(16)) * 2},
    ),
    "a flat row under a tiny epsilon": (
        [
            node("LayerNormalization", ["zeros", "k"], ["n"], epsilon=1e-12),
            node("MatMul", ["n", "w"], ["y"]),
        ],
        None,
        {"k": np.ones(16, np.float32)},
    ),
}
# TensorRT-RTX 1.4 rounds these to TF32 in any build, so they can only be as good as in FP32.
LONG_PRODUCTS = ("Fourier features", "a product of counts", "ids chosen by a product")


@pytest.mark.parametrize("precision", ["fp16", pytest.param("bf16", marks=pytest.mark.simulated)])
@pytest.mark.parametrize("case", CASES)
def test_it_survives(library, case, precision):
    if not library.can.strongly_typed:
        pytest.skip("TensorRT's own flag decides here")
    nodes, x, constants = CASES[case]
    feeds = {"nothing": np.zeros((16, 16), np.float32), **({} if x is None else {"x": x})}
    types = {"float32": F, "int32": T.INT32}
    model = onnx_model(
        [PRODUCT, *nodes, node("MatMul", ["nothing", "w"], ["features"])],
        [(name, types[array.dtype.name], array.shape) for name, array in feeds.items()],
        [("y", F, None), ("features", F, None)],
        opset=17,
        w=normal(16, 16),
        **constants,
    )
    with trtcompat.build(model, precision=precision) as engine:
        actual = engine.run(feeds)["y"]
    expected = reference(model, feeds)["y"]
    if case in LONG_PRODUCTS and library.can.compiles_at_run_time:
        with trtcompat.build(model) as engine:
            expected = engine.run(feeds)["y"]

    np.testing.assert_allclose(actual, expected, rtol=1e-6, atol=2e-3)
