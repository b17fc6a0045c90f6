"""Build settings are honoured or refused. None is dropped."""

import json
from pathlib import Path

import pytest

from tests.support import models
from tests.testing import settings_probe
from tests.testing.workbench import finish, parse
from trtcompat.testing.unsimulated import watching

pytestmark = pytest.mark.simulated
RECORDED = json.loads(Path(__file__).with_name("data").joinpath("settings.8.5.3.json").read_text())


@pytest.mark.versions("8.5")
@pytest.mark.parametrize("name", RECORDED)
def test_a_setting_does_what_it_did_on_a_gpu(trt, cuda, name):
    found, expected = settings_probe.answer(trt, cuda, name), RECORDED[name]
    assert "refused" in found if "refused" in expected else found == expected


@pytest.mark.versions("10.16")
@pytest.mark.parametrize(
    "code",
    [
        "config.set_flag(trt.BuilderFlag.STRIP_PLAN)",
        "config.set_flag(trt.BuilderFlag.WEIGHT_STREAMING)",
        "config.set_flag(trt.BuilderFlag.SAFETY_SCOPE)",
        "config.default_device_type = trt.DeviceType.DLA",
        "network.get_input(0).allowed_formats = 1 << int(trt.TensorFormat.CHW32)",
        "parser.set_flag(trt.OnnxParserFlag.ADJUST_FOR_DLA); parser.parse(b'')",
        "network[0].precision = trt.int8; config.set_flag(trt.BuilderFlag.INT8);"
        "config.set_flag(trt.BuilderFlag.OBEY_PRECISION_CONSTRAINTS)",
    ],
)
def test_a_setting_that_is_not_simulated_is_not_ignored(trt, code):
    builder, network, parser = parse(trt, models.relu((1, 3)))
    config = builder.create_builder_config()

    def build():
        exec(code, {"trt": trt, "network": network, "parser": parser, "config": config})
        finish(builder, network, config=config)

    with pytest.raises(NotImplementedError, match="is not simulated"):
        build()


@pytest.mark.versions("8.5")
def test_only_a_missing_calibration_cache_is_not_the_projects_fault(trt, tmp_path):
    class Calibrator(trt.IInt8EntropyCalibrator2):
        def __init__(self):
            super().__init__()
            self.batches, self.file, self.saved = iter([[1], None]), tmp_path / "int8.bin", 0

        def read_calibration_cache(self):
            return None

        def write_calibration_cache(self, table):
            self.saved = self.file.write_bytes(table)

        def get_batch(self, names):
            return next(self.batches)

    builder, network, _parser = parse(trt, models.relu((1, 3)))
    config = builder.create_builder_config()
    config.set_flag(trt.BuilderFlag.INT8)
    config.int8_calibrator = calibrator = Calibrator()
    with watching() as watch:
        plan = finish(builder, network, config=config)

    def exists():
        assert (tmp_path / "int8.bin").exists()

    def is_saved():
        assert calibrator.saved

    def is_wrong():
        assert plan is None

    excused = [exists, is_saved, calibrator.file.read_bytes]
    for check in [*excused, is_wrong, (tmp_path / "labels.txt").read_bytes]:
        with pytest.raises((AssertionError, FileNotFoundError)) as caught:
            check()
        assert bool(watch.reason(caught.value)) == (check in excused), check
    assert watch.reason(None) is None
