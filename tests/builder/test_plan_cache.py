"""A cached plan is used exactly while a build would give the same."""

import threading

import numpy as np
import pytest

import trtcompat
from tests.builder import models
from tests.support.models import batches, linear, noise, relu
from trtcompat.builder import plan_cache
from trtcompat.cache import store
from trtcompat.cli.main import main

pytestmark = pytest.mark.versions("11.4")


@pytest.fixture
def builds(trt, tmp_path, monkeypatch):
    """Builds with the cache, and says whether TensorRT had to."""
    monkeypatch.chdir(tmp_path)
    real, calls = plan_cache.build_plan, []
    monkeypatch.setattr(plan_cache, "build_plan", lambda *a, **k: calls.append(0) or real(*a, **k))

    def builds(model=None, **options):
        before = len(calls)
        with trtcompat.build(model or linear(1), **{"cache": "plans", **options}) as engine:
            assert model or engine([[1, 2, 3]]).tolist() == [[4, -1]]
        return len(calls) > before

    builds.calls = calls
    return builds


def entries(folder):
    return sorted((folder / "plans").glob("*.trtcompat"))


@pytest.mark.simulated
def test_whatever_changes_the_plan_changes_the_key(builds):
    def timing(iterations):
        return {"configure": lambda config: setattr(config, "avg_timing_iterations", iterations)}

    variants = [
        {},
        {"model": linear(2)},
        {"precision": "fp16"},
        {"tf32": False},
        timing(2),
        timing(3),
    ]
    variants += [{"model": relu(), "profiles": [batches(1, 2, most)]} for most in (4, 8)]
    assert [builds(**options) for options in variants] == [True] * len(variants)
    assert [builds(**options) for options in variants] == [False] * len(variants)
    assert not builds(progress=False, max_runners=1, **timing(2))


@pytest.mark.simulated
def test_external_weights_count(builds, tmp_path):
    path = models.save_with_external_data(models.perceptron(), tmp_path / "model")
    assert [builds(path), builds(path)] == [True, False]
    weights = next(file for file in path.parent.iterdir() if file != path)
    weights.write_bytes(bytes(4) + weights.read_bytes()[4:])
    assert builds(path)


@pytest.mark.simulated
def test_calibration_data_counts_even_from_a_generator(builds):
    def int8(seed, **options):
        data = (noise(16, 64, seed=seed + n) for n in range(2))
        return builds(models.perceptron(), precision="int8", calibration=data, **options)

    assert [int8(0), int8(0), int8(5)] == [True, False, True]
    assert [int8(9, calibration_cache="scales") for _ in range(2)] == [True, False]


@pytest.mark.simulated
def test_another_tensorrt_or_gpu_builds_again(builds, monkeypatch):
    assert builds()
    with trtcompat.testing.simulate("10.16"):
        assert [builds(), builds()] == [True, False]
    assert not builds()
    monkeypatch.setattr("trtcompat.cuda.cuda_python.CudaPythonProvider.device_name", lambda _: "A1")
    assert builds()


@pytest.mark.parametrize("damage", ["cut", "flipped", "empty", "refused"])
def test_a_damaged_entry_is_rebuilt(builds, tmp_path, damage):
    builds()
    (entry,) = entries(tmp_path)
    data = entry.read_bytes()
    if damage == "refused":
        store.Store("plans").write(entry.stem, b"ftrt" + bytes(99))
    else:
        flipped = data[:-9] + bytes([data[-9] ^ 1]) + data[-8:]
        entry.write_bytes({"cut": data[:-1], "flipped": flipped, "empty": b""}[damage])
    assert [builds(), builds()] == [True, False]


@pytest.mark.simulated
def test_builds_that_start_together_build_once(builds):
    threads = [threading.Thread(target=builds) for _ in range(3)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert (len(builds.calls), builds()) == (1, False)


@pytest.mark.simulated
def test_a_cache_that_cannot_be_written_only_warns(builds, tmp_path, caplog):
    (tmp_path / "plans").write_text("a file")
    assert [builds(), builds()] == [True, True]
    assert "Cannot add to the cache" in caplog.text


@pytest.mark.simulated
def test_a_user_without_a_home_builds_without_the_cache(builds, tmp_path, monkeypatch):
    monkeypatch.setenv("TRTCOMPAT_CACHE_DIR", "~nobody-by-this-name/cache")
    assert [builds(cache=True), builds(cache=True)] == [True, True]
    assert not list(tmp_path.iterdir())


def test_the_entries_used_longest_ago_go_and_no_other_file(tmp_path, monkeypatch):
    monkeypatch.setenv("TRTCOMPAT_CACHE_GIB", str(3500 / 2**30))
    monkeypatch.setenv("TRTCOMPAT_CACHE_DIR", str(tmp_path))
    (tmp_path / "mine.engine").write_bytes(bytes(9000))
    cache, keys = store.Store(True), [store.key_of(n) for n in range(5)]
    for age, key in enumerate(keys[:3]):
        cache.write(key, bytes(1000))
        store.os.utime(tmp_path / f"{key}.trtcompat", (age, age))
    cache.read(keys[0])
    cache.write(keys[3], bytes(1000))
    cache.write(keys[4], np.zeros(4000, np.uint8))
    assert [cache.read(key) is not None for key in keys] == [True, False, True, True, False]
    assert (tmp_path / "mine.engine").exists()


def test_the_command_shares_the_cache(builds, tmp_path):
    (tmp_path / "model.onnx").write_bytes(linear(1))
    assert main(["build", "model.onnx", "--cache-dir", "plans"]) == 0
    assert not builds()
