import pytest

from tests.port.support import assert_left_alone, port, reports, run_on

TORCH = "\ndef upload(x):\n    import torch\n    return torch.as_tensor(x).cuda()\n"
COMPARE = """
import pycuda.driver as cuda
result = cuda.Context.get_current() == cuda.Device(0).retain_primary_context()
"""


@pytest.mark.parametrize(
    "start",
    [
        "import pycuda.autoinit  # noqa",
        "import pycuda.autoinit\npycuda.autoinit.context.synchronize()",
        "import pycuda.autoinit as start\nstart.context.synchronize()",
        "from pycuda import autoinit\nautoinit.context.synchronize()",
        "from pycuda.autoinit import context, device\ncontext.synchronize()",
    ],
)
def test_autoinit_moves_to_the_primary_context(start):
    code = start + COMPARE + TORCH
    assert (run_on("10.16", code), run_on("10.16", port(code))) == (False, True)


@pytest.mark.parametrize("other", ["import cupy", "import torch\ndevice = f'cuda:{0}'"])
def test_make_context_is_for_review(other):
    code = f"import pycuda.driver as cuda\n{other}\ncontext = cuda.Device(0).make_context()\n"
    assert [remedy for _, remedy in reports(code)] == ["review"]


def test_one_context_is_left_alone():
    assert_left_alone("import pycuda.autoinit\nimport torch\nx = torch.zeros(3).numpy()\n")
    assert_left_alone("import pycuda.autoprimaryctx\nimport cupy\n")


@pytest.mark.parametrize(
    ("main", "moved"),
    [
        ("import first, second, model", 2),
        ("import first, second", 0),
        ("import first, model", 1),
        ("import first, model\nimportlib.import_module(name)", 2),
    ],
)
def test_files_of_a_program_move_together(project, main, moved):
    start = "import pycuda.autoinit"
    made = project({"first.py": start, "second.py": start, "model.py": TORCH, "main.py": main})
    assert (made.port(), made.count("autoprimaryctx")) == (0, moved)


@pytest.mark.parametrize(("use", "status"), [("", 1), ("def infer(): context.push()", 0)])
def test_make_context_beside_another_files_torch(project, use, status):
    runner = f"import pycuda.driver as cuda\ncontext = cuda.Device(0).make_context()\n{use}"
    assert project({"runner.py": runner, "main.py": "import runner" + TORCH}).port() == status
