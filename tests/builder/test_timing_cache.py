import os
import signal

import pytest

from benchmarks.models import tiny
from tests.builder.models import perceptron
from tests.support.stack import Stack
from trtcompat.builder import build_plan
from trtcompat.builder.timing_cache import timing_cache_file
from trtcompat.errors import BuildError


@pytest.fixture
def timed(library):
    if library.name == "tensorrt_rtx":
        pytest.skip("TensorRT-RTX times nothing")
    return library


def test_builds_add_to_one_file(timed, tmp_path, caplog):
    path = tmp_path / "caches" / "timing.cache"
    build_plan(timed, tiny(), timing_cache=path)
    first = path.stat().st_size
    build_plan(timed, perceptron(), timing_cache=str(path))
    assert path.stat().st_size > first
    assert list(path.parent.iterdir()) == [path]
    assert "timing cache" not in caplog.text


def test_timings_written_during_a_build_are_kept(timed, tmp_path):
    path = tmp_path / "timing.cache"
    builder = timed.trt.Builder(timed.log.logger)
    with timing_cache_file(timed, builder.create_builder_config(), path):
        build_plan(timed, tiny(), timing_cache=path)
        by_the_other_build = path.stat().st_size
    assert path.stat().st_size == by_the_other_build


def test_an_unusable_file_is_reported_and_left_alone(timed, tmp_path, caplog):
    path = tmp_path / "notes.txt"
    path.write_bytes(b"not a timing cache\n" * 20)
    assert memoryview(build_plan(timed, tiny(), timing_cache=path)).nbytes > 0
    assert "notes.txt' is not a timing cache" in caplog.text
    assert path.read_bytes() == b"not a timing cache\n" * 20


def test_a_folder_is_refused(timed, tmp_path):
    with pytest.raises(BuildError, match="Cannot read the timing cache"):
        build_plan(timed, tiny(), timing_cache=tmp_path)


@pytest.mark.real_builder
def test_rtx_says_that_it_has_no_use_for_one(rtx, tmp_path, caplog):
    build_plan(rtx, perceptron(), timing_cache=tmp_path / "timing.cache")
    assert "times no kernels" in caplog.text
    assert not list(tmp_path.iterdir())


@pytest.mark.simulated
@pytest.mark.skipif(os.name == "nt", reason="needs SIGKILL")
@pytest.mark.slow
def test_a_kill_while_it_is_written_leaves_the_old_file_whole(tmp_path):
    script = """
        import os, pathlib, signal, sys
        from tests.support import models
        trtcompat.build(models.relu((1, 3)), timing_cache=sys.argv[1])
        print(pathlib.Path(sys.argv[1]).read_bytes().hex(), flush=True)
        os.fsync = lambda descriptor: os.kill(os.getpid(), signal.SIGKILL)
        trtcompat.build(models.linear(1), timing_cache=sys.argv[1])
    """
    process = Stack("10.16", "auto", "auto").python(script, tmp_path / "timings")
    assert process.returncode == -signal.SIGKILL
    assert (tmp_path / "timings").read_bytes().hex() == process.stdout.strip() != ""
