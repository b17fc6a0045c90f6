import pytest

from tests.port.support import assert_left_alone, port, reports, run_on


@pytest.mark.parametrize(
    "statement",
    [
        "from cuda import cudart",
        "from cuda import cuda, cudart",
        "from cuda import (\n    cuda as cu,  # cudart\n    cudart,\n)",
        "import cuda.cudart as cudart",
        "from cuda.cudart import cudaGetDeviceCount\nfrom cuda import cudart",
    ],
)
def test_imports_work_on_cuda_python_13(statement):
    code = f"{statement}\nresult = cudart.cudaGetDeviceCount()[1]\n"
    assert (
        run_on("8.5", code, cuda_python="11.8")
        == run_on("10.16", port(code), cuda_python="13")
        == 1
    )
    with pytest.raises(ImportError):
        run_on("10.16", code, cuda_python="13")


def test_fallback_import_and_namesakes_are_left_alone():
    assert_left_alone("""
        try:
            from cuda.bindings import runtime as cudart
        except ImportError:
            from cuda import cudart
        from numba import cuda
        from .cuda import cudart
    """)


@pytest.mark.parametrize(
    ("imported", "remedies"),
    [
        ("from cuda import cuda, cudart", ["shim"] * 4),
        ("from cuda.bindings import driver as cuda, runtime as cudart", ["person"] * 3),
    ],
)
def test_calls_in_an_old_form(imported, remedies):
    code = f"""
        {imported}
        cuda.cuCtxCreate(0, device)
        cudart.cudaGraphInstantiate(graph, b"", 0)
        cudart.cudaGraphInstantiate(graph, 0)
        error, status, number = cudart.cudaStreamGetCaptureInfo(stream)
    """
    assert [remedy for _, remedy in reports(code)] == remedies
    assert imported in port(code)


@pytest.mark.parametrize("statement", ["from cuda import cuda", "import cuda.cuda as cuda"])
@pytest.mark.parametrize("header", ["", "if True:\n"])
def test_shim_comes_before_an_import_that_needs_it(statement, header):
    lines = [statement, "import tensorrt", "result = int(cuda.cuInit(0)[0])"]
    code = header + "".join(f"{'    ' * bool(header)}{line}\n" for line in lines)
    code += "def make(device):\n    cuda.cuCtxCreate(0, device)\n"
    assert run_on("10.16", port(code), cuda_python="13") == 0
