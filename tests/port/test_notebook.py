import json

import pytest

from tests.port.support import port_bytes, processed
from trtcompat.port.processing import Mode

CELLS = [
    ("markdown", "Use `engine.num_bindings`, é"),
    ("code", "!pip install tensorrt \\\n  pycuda 'x\n%matplotlib inline\nimport tensorrt as trt"),
    ("code", "%%bash\necho engine.num_bindings"),
    ("code", "files = !ls\nmodel = runtime.deserialize_cuda_engine(plan)\nmodel?\ncd /data"),
    ("code", "this is not Python"),
    ("code", "%%time\nfor i in range(2):\n    !echo {i}\n    n = (model.max_batch_size\n % 2)"),
    ("code", "%timeit -n 10 context.execute_async_v2(b, 0)"),
    ("code", ""),
]


def notebook(cells, **layout):
    listed = [
        {"cell_type": kind, "metadata": {"source": "x"}, "source": source.splitlines(True)}
        for kind, source in cells
    ]
    return json.dumps({"cells": listed, "metadata": {"n": 1.50}, "nbformat": 4}, **layout).encode()


def sources(data):
    return ["".join(cell["source"]) for cell in json.loads(data)["cells"]]


def test_findings_name_their_cell_and_line():
    result, _ = processed(notebook(CELLS), Mode.CHECK, "n.ipynb")
    assert [(d.cell, d.line, d.column) for d in result.diagnostics] == [(6, 4, 16), (7, 1, 23)]


@pytest.mark.parametrize("layout", [{}, {"indent": 1, "ensure_ascii": False}, {"indent": "\t"}])
def test_only_the_sources_that_need_it_change(layout):
    ported = port_bytes(notebook(CELLS, **layout), "n.ipynb")
    before, after = [source for _, source in CELLS], sources(ported)
    assert after[1].startswith(before[1] + "\n\n\ndef _execute_async(")
    assert after[5] == before[5].replace("model.max_batch_size", "1")
    assert after[6] == "%timeit -n 10 _execute_async(context, b, 0)"
    assert [after[i] for i in (0, 2, 3, 4, 7)] == [before[i] for i in (0, 2, 3, 4, 7)]
    assert ported == notebook(zip((kind for kind, _ in CELLS), after), **layout)


def test_marker_and_import_go_into_their_cells():
    cells = [
        "import tensorrt as trt",
        "class C(trt.IInt8Calibrator): ...",
        "e.get_binding_dtype(2)",
    ]
    ported = port_bytes(notebook(("code", source) for source in cells), "n.ipynb", target=11)
    first, _, last = sources(ported)
    assert first == "import tensorrt as trt\nimport trtcompat"
    assert last.startswith("# TODO(trtcompat) TRT203")


def test_cell_whose_only_statement_goes_keeps_its_neighbours():
    cells = ["import tensorrt as trt\nb = trt.Builder(log)", "b.max_batch_size = 8", "print(b)"]
    ported = port_bytes(notebook(("code", source) for source in cells), "n.ipynb")
    assert sources(ported) == [cells[0], "", cells[2]]


@pytest.mark.parametrize(
    ("data", "problem"),
    [
        (b"{", "is not a notebook"),
        (b'{"worksheets": []}', "is not a notebook"),
        (notebook([("code", "x = 1"), ("code", "print engine.num_bindings")]), "in cell 2"),
    ],
)
def test_notebook_that_cannot_be_read(data, problem):
    result, after = processed(data, Mode.WRITE, "n.ipynb")
    assert problem in result.problem
    assert after == data
