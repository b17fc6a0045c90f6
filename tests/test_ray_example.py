"""The Ray example, on a local cluster of two simulated GPUs."""

import importlib.util
import os

import numpy as np
import pytest

from tests.support import models
from tests.support.stack import ROOT, Stack

pytestmark = [
    pytest.mark.simulated,
    pytest.mark.skipif(not importlib.util.find_spec("ray"), reason="needs ray"),
]

SCRIPT = """
    import runpy, ray

    def simulate_in_worker():
        from tests.support.stack import enter_simulation
        enter_simulation("11.4")

    ray.init(
        address="local", num_cpus=2, num_gpus=2, include_dashboard=False,
        object_store_memory=100 << 20,
        runtime_env={"worker_process_setup_hook": simulate_in_worker},
    )
    runpy.run_path("examples/ray_actors.py", run_name="__main__")
"""


def test_one_engine_a_gpu(tmp_path, monkeypatch):
    # Keep Ray on this machine. Without that file it asks the clouds' metadata servers where it is.
    (tmp_path / "ray_bootstrap_config.yaml").write_text("max_workers: 0\n")
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "0")
    monkeypatch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")  # 0 means loopback, on Linux too
    monkeypatch.setenv("PYTHONPATH", str(ROOT), prepend=os.pathsep)
    np.save(tmp_path / "batches.npy", [[[n, 1.0, 2.0]] for n in range(6)])
    with Stack("11.4", "auto", "auto") as stack:
        (tmp_path / "model.engine").write_bytes(stack.plan(models.linear(1)))
    process = stack.python(SCRIPT, tmp_path / "model.engine", tmp_path / "batches.npy")
    assert process.returncode == 0, process.stderr
    printed = [line for line in process.stdout.splitlines() if "pid=" not in line]
    assert printed == [str({"y": [[n + 2.0, -1.0]]}) for n in range(6)] + ["6 batches on 2 GPUs"]
