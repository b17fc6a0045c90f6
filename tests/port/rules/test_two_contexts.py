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
