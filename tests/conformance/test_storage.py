"""Saving, loading and pickling."""

import json
import pickle

import pytest

import trtcompat
from tests.support import models
from tests.support.models import batches

pytestmark = pytest.mark.versions("8.5", "11.4")


def answer(engine):
    return engine.run({"x": [[1, 1, 2]]})["y"].tolist()


def test_build_save_and_load(stack, tmp_path):
    (tmp_path / "model.onnx").write_bytes(models.linear())
    with trtcompat.build(
        tmp_path / "model.onnx", profiles=[batches(1, 4, 8)], **stack.options
    ) as engine:
        assert answer(engine) == [[3, -1]]
        engine.save(tmp_path / "model.engine")
        with pytest.raises(trtcompat.PlanError, match="Cannot save"):
            engine.save(tmp_path / "absent" / "model.engine")
    assert answer(stack.load(tmp_path / "model.engine")) == [[3, -1]]
    assert sorted(path.name for path in tmp_path.iterdir()) == ["model.engine", "model.onnx"]


def test_an_ultralytics_header_is_exposed_and_kept(stack, tmp_path):
    metadata = {"names": {"0": "café"}, "stride": 32}
    text = json.dumps(metadata).encode()
    plan = stack.plan(models.linear(), batches(1, 4, 8))
    engine = stack.load(len(text).to_bytes(4, "little") + text + plan)
    engine.save(tmp_path / "copy.engine")
    for loaded in (engine, stack.load(tmp_path / "copy.engine")):
        assert (loaded.metadata, answer(loaded)) == (metadata, [[3, -1]])
    assert stack.load(plan).metadata == {}


def test_an_engine_pickles_with_its_options(stack):
    engine = stack.engine(models.linear(), batches(1, 4, 8), max_runners=2)
    with pickle.loads(pickle.dumps(engine)) as copy:
        assert (copy.api, copy.memory, copy._pool.limit) == (stack.api, stack.memory, 2)
        assert answer(copy) == [[3, -1]]


def test_pickles_of_format_1_keep_loading(stack):
    plan = stack.plan(models.linear(), batches(1, 4, 8))
    options = {"api": "auto", "memory": "auto", "device": 0, "tensorrt": "auto", "plugins": []}
    options.update(max_runners=4, cuda_graphs=True, allow_host_code=False)

    def stored(version):
        arguments = pickle.dumps((version, plan, options), protocol=2)[2:-1]
        return b"ctrtcompat.engine\n_unpickle\n" + arguments + b"R."

    with pickle.loads(stored(1)) as engine:
        assert answer(engine) == [[3, -1]]
    with pytest.raises(trtcompat.PlanError, match="Upgrade trtcompat"):
        pickle.loads(stored(3))
