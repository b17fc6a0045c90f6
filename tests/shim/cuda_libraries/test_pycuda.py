"""Whole scripts, in processes of their own: with the machine's pycuda, and with the stand-in."""

import subprocess
import sys
import textwrap

import pytest

pytestmark = pytest.mark.slow

START = """
import sys
import numpy as np
import trtcompat
from tests.shim.running import engines

if {simulated}:
    from trtcompat.testing import simulate
    simulation = simulate("11.4")
    simulation.__enter__()
if {hidden}:
    sys.modules["pycuda"] = None
trtcompat.install(8)
import pycuda.driver as cuda
import tensorrt as trt

def relu():
    with open({plan!r}, "rb") as plan:
        return engines.load(trt, plan.read())

def infer(context, *values):
    x, y = cuda.to_device(np.array(values, "f4")), cuda.mem_alloc(12)
    assert context.execute_v2([int(x), int(y)])
    return cuda.from_device(y, 3, "f4").tolist()
"""


@pytest.fixture(params=["installed", "stand-in"])
def run(request, relu_plan):
    start = START.format(
        simulated=not request.config.getoption("gpu"),
        hidden=request.param == "stand-in",
        plan=str(relu_plan),
    )

    def run(code):
        command = [sys.executable, "-c", start + textwrap.dedent(code)]
        done = subprocess.run(command, capture_output=True, text=True, cwd=request.config.rootpath)
        assert done.returncode == 0, done.stderr
        assert "Traceback" not in done.stderr
        return done

    return run


@pytest.mark.parametrize(
    "start", ["import pycuda.autoinit", "cuda.init(); never_popped = cuda.Device(0).make_context()"]
)
def test_a_global_engine_does_not_spoil_the_exit(run, start):
    done = run(f"""
        {start}
        context = relu().create_execution_context()
        print(infer(context, -1, 2, 3))
    """)
    assert done.stdout == "[0.0, 2.0, 3.0]\n"


def test_threads_that_push_the_context_get_their_own_answers(run):
    done = run("""
        from concurrent.futures import ThreadPoolExecutor
        import pycuda.autoinit
        engine = relu()
        contexts = [engine.create_execution_context() for _ in range(4)]

        def work(n):
            pycuda.autoinit.context.push()
            try:
                return infer(contexts[n], n, n, n)[0]
            finally:
                pycuda.autoinit.context.pop()

        with ThreadPoolExecutor(4) as pool:
            print(*pool.map(work, range(4)))
    """)
    assert done.stdout == "0.0 1.0 2.0 3.0\n"


def test_a_copy_larger_than_its_buffer_gives_both_sizes(run):
    done = run("""
        import pycuda.autoinit
        buffer = cuda.mem_alloc(1000)
        try:
            cuda.memcpy_htod(buffer, np.zeros(250, np.float64))
        except cuda.LogicError as error:
            print("refused", error)
    """)
    assert done.stdout.startswith("refused")
    assert "1000" in done.stdout + done.stderr
    assert "2000" in done.stdout + done.stderr


def test_a_negative_size_is_traced_to_a_dynamic_axis(run):
    done = run("""
        import pycuda.autoinit
        try:
            cuda.pagelocked_empty(-3, np.float32)
        except Exception as error:
            print("refused", error)
    """)
    assert done.stdout.startswith("refused")
    assert "dynamic" in done.stdout + done.stderr


@pytest.mark.gpu
@pytest.mark.parametrize("imports", ["torch, pycuda.autoinit", "pycuda.autoinit, torch"])
def test_torch_memory_can_be_bound_beside_autoinit(run, imports):
    pytest.importorskip("torch")
    done = run(f"""
        import {imports}
        x, y = torch.tensor([-1.0, 2, 3], device="cuda"), cuda.mem_alloc(12)
        context = relu().create_execution_context()
        assert context.execute_v2([x.data_ptr(), int(y)])
        print(cuda.from_device(y, 3, "f4").tolist())
    """)
    assert done.stdout == "[0.0, 2.0, 3.0]\n"
