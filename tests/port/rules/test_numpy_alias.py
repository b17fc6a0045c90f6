from tests.port.support import IMPORTS, assert_left_alone, port, run_on


def test_aliases_become_what_they_stood_for():
    code = (
        "result = [np.zeros(1, t).dtype.name for t in (np.float, np.bool, np.float_)], np.int(2.5)"
    )
    assert run_on("10.16", port(code, IMPORTS)) == (["float64", "bool", "float64"], 2)


def test_guarded_and_restored_aliases_are_left_alone():
    code = """
        np.int = int
        a = np.int
        b = np.bool_ if np.__version__ >= "1.24" else np.bool
        c = np.float if hasattr(np, "float") else float
    """
    assert_left_alone(code, IMPORTS)


def test_file_without_tensorrt_is_left_alone():
    assert_left_alone("import numpy as np\nx = np.float(torch.cuda.device_count())")


def test_file_with_only_cuda_is_ported():
    code = "import numpy as np\nimport pycuda.driver\nresult = np.nbytes[np.float32]"
    assert port(code).endswith("result = np.dtype(np.float32).itemsize")
