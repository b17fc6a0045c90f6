"""Builder options reach TensorRT's config, or say that this TensorRT lacks them."""

import inspect

import pytest

import trtcompat
from tests.support.models import linear
from trtcompat.builder import build_plan

pytestmark = pytest.mark.versions("8.5", "8.6", "11.4")


def flag(name):
    return lambda trt, config: config.get_flag(getattr(trt.BuilderFlag, name))


def hardware(trt, config):
    return config.hardware_compatibility_level.name.lower()


@pytest.mark.parametrize(
    ("option", "value", "read", "lacking"),
    [
        ("tf32", False, flag("TF32"), ("1.",)),
        ("refittable", True, flag("REFIT"), ()),
        ("optimization_level", 0, lambda _, config: config.builder_optimization_level, ("8.5",)),
        ("version_compatible", True, flag("VERSION_COMPATIBLE"), ("8.5", "1.")),
        ("hardware_compatibility", "ampere_plus", hardware, ("8.5", "1.")),
        ("hardware_compatibility", "same_compute_capability", hardware, ("8.", "1.")),
    ],
)
def test_an_option_is_set_or_refused(trt, option, value, read, lacking):
    seen = []
    options = {option: value, "configure": lambda config: seen.append(read(trt, config))}
    if trt.__version__.startswith(lacking):
        with pytest.raises(trtcompat.SetupError, match=f"lacks {option}"):
            trtcompat.build(linear(1), **options)
    else:
        with trtcompat.build(linear(1), **options) as engine:
            assert (seen, engine([[1, 2, 3]]).tolist()) == ([value], [[4, -1]])


def test_a_dla_core_that_is_not_there(library):
    with pytest.raises(trtcompat.SetupError, match="no DLA core 7"):
        build_plan(library, linear(1), dla_core=7, precision="fp16")
    with pytest.raises(trtcompat.SetupError, match="no DLA core 7"):
        trtcompat.load(build_plan(library, linear(1)), dla_core=7)


@pytest.mark.parametrize(
    "options",
    [{"optimization_level": 6}, {"hardware_compatibility": "all"}, {"configure": 1}, {"cache": 1}],
)
def test_bad_values(options):
    with pytest.raises(trtcompat.InputError, match=next(iter(options))):
        trtcompat.build(linear(1), **options)


def test_help_shows_every_option():
    for function in (trtcompat.build, trtcompat.load):
        for name in list(inspect.signature(function).parameters)[1:]:
            assert f"\n{name}: " in function.__doc__
