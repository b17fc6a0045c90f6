import pytest

from tests.port.support import (
    ANSWER,
    IMPORTS,
    LOADED,
    assert_left_alone,
    port,
    reports,
    run_on,
    snippet,
)
from trtcompat.testing import simulate, simulation

INFERENCE = """
    cuda.init()
    gpu = pycuda.autoinit.context
    gpu.push()
    stream = cuda.Stream()
    host_x, host_y = cuda.pagelocked_zeros((2, 3), np.float32), cuda.pagelocked_empty(4, dtype="f4")
    host_x += np.arange(6).reshape(2, 3)
    x, y, copy = cuda.mem_alloc(host_x.nbytes), cuda.mem_alloc(16), cuda.mem_alloc(16)
    cuda.memcpy_htod_async(x, host_x, stream)
    context.set_binding_shape(0, (2, 3))
    context.execute_async_v2([int(x), int(y)], stream.handle)
    cuda.memcpy_dtod_async(copy, y, 16, stream)
    cuda.memcpy_dtoh_async(host_y, copy, stream=stream)
    stream.synchronize()
    result = host_y.tolist()
    cuda.memcpy_htod(y, bytes(16))
    cuda.memcpy_dtoh(host_y, y)
    assert not host_y.any()
    copy.free()
    gpu.pop()
"""


def test_usual_calls_run_without_pycuda():
    ported = port(INFERENCE, LOADED, memory="cuda-python")
    assert "pycuda" not in ported
    assert run_on("8.5", snippet(INFERENCE, LOADED)) == ANSWER
    assert run_on("10.16", ported, pycuda=False, cuda_python="13") == ANSWER


def test_memory_is_still_freed_with_its_last_reference():
    code = "for _ in range(3):\n    cuda.mem_alloc(8), cuda.pagelocked_empty(2, 'f4')\n"
    ported = port(code, "import pycuda.driver as cuda\n", memory="cuda-python")
    with simulate("10.16", pycuda=False):
        exec(ported, {})
        assert not simulation.current_machine().memory.blocks


def test_one_unusual_call_keeps_the_file_on_pycuda():
    code = "x = cuda.mem_alloc(8)\nkernel = cuda.module_from_file(path)\n"
    assert reports(code, LOADED, memory="cuda-python") == [("pycuda", "person")]
    assert port(code, LOADED, memory="cuda-python") == LOADED + code


def test_pycuda_stays_unless_asked_for():
    assert_left_alone("x = cuda.mem_alloc(8)", LOADED)


def test_import_that_only_makes_a_context_stays():
    assert_left_alone("import pycuda.autoinit", memory="cuda-python")


@pytest.mark.parametrize(
    "code",
    [
        "cuda.Device(0).name()",
        "c = cuda.Device(0).make_context()\nc.handle",
        "cuda.Stream().is_done()",
    ],
)
def test_member_that_the_replacement_lacks_keeps_the_file_on_pycuda(code):
    assert reports(code, IMPORTS, memory="cuda-python") == [("pycuda", "person")]
