import itertools
from types import SimpleNamespace

import pytest

import trtcompat
from tests.shim.running import engines
from tests.support import models
from trtcompat import catalog
from trtcompat.catalog.releases import MAJORS, api_of
from trtcompat.shim import installation
from trtcompat.shim.features.table import FEATURES

pytestmark = pytest.mark.simulated


def shim_of(trt):
    return installation._current.shims[trt]


def source_of(value):
    """Where a patch was written, and so for all that it wraps."""
    value = value.fget if isinstance(value, property) else value
    if not hasattr(value, "__code__"):
        is_member = not isinstance(value, type) and hasattr(value, "__members__")
        return int(value) if is_member else getattr(value, "__name__", type(value).__name__)
    cells = (cell.cell_contents for cell in value.__closure__ or ())
    inner = [cell.__code__ for cell in cells if hasattr(cell, "__code__")]
    return value.__code__, inner


def patched_after(trt, *eras):
    """Each name that differs from TensorRT's own, as the script finds it."""
    classes = {name: cls for name, cls in vars(trt).items() if isinstance(cls, type)}
    owners = {catalog.MODULE: trt, **classes}
    before = {owner: dict(vars(holder)) for owner, holder in owners.items()}
    for era in eras:
        trtcompat.install(era)
    found = {
        (owner, name): source_of(value)
        for owner, holder in owners.items()
        for name, value in vars(holder).items()
        if value is not before[owner].get(name)
    }
    trtcompat.uninstall()
    return found


@pytest.mark.versions("8.4", "8.5", "10.16", "11.4")
def test_every_order_of_two_installs_patches_alike(trt, written_for):
    for first, second in itertools.combinations(MAJORS, 2):
        assert patched_after(trt, first, second) == patched_after(trt, second, first)


@pytest.mark.versions("8.5")
@pytest.mark.parametrize("other", [4, 7, 8])
def test_a_later_install_keeps_what_a_script_for_10_needs(trt, written_for, other):
    written_for(10)
    elsewhere = {"__name__": "older", "__file__": "/site-packages/older.py", "trtcompat": trtcompat}
    exec(f"trtcompat.install({other})", elsewhere)
    assert engines.plan_of(trt, models.nonzero(4)) is not None


@pytest.mark.versions("11.4")
def test_a_later_install_keeps_the_classes_that_scripts_hold(trt, written_for):
    dims, infer = written_for(4).DimsCHW(1, 2, 3), trt.infer
    written_for(10)
    assert isinstance(dims, trt.DimsCHW)
    assert trt.infer is infer


@pytest.mark.versions("11.4")
def test_a_name_is_patched_twice_only_by_wrapping(trt, written_for):
    shim = shim_of(written_for(8))

    def apply_too(patch):
        shim.apply(
            [*FEATURES.items(), ("late", SimpleNamespace(applies=lambda _: True, apply=patch))]
        )

    with pytest.raises(RuntimeError, match=r"late would replace .*num_bindings by bindings"):
        apply_too(lambda shim: shim.override("ICudaEngine", "num_bindings", None))

    def double(shim):
        count = shim.to_wrap("ICudaEngine", "num_bindings").fget
        shim.override("ICudaEngine", "num_bindings", property(lambda self: 2 * count(self)))

    apply_too(double)
    assert engines.relu(trt).num_bindings == 4


@pytest.mark.versions("10.16", "11.4")
def test_each_catalog_entry_is_patched_by_the_feature_that_it_names(trt, written_for):
    shim = shim_of(written_for(min(MAJORS)))

    def patched_by(change):
        holder = getattr(trt, change.owner, None) if change.owner else trt
        if change.owner in ("infer", "utils", "parsers"):  # modules that the shim makes whole
            whole = shim.patches[catalog.MODULE, change.owner]
            return whole.features if hasattr(holder, change.name) else ()
        patch = shim.patches.get((change.owner, change.name))
        return patch.features if patch else ()

    def is_due(change):
        """Late releases of 10 have an unrelated `add_plugin`."""
        is_gone = change.gone_in <= api_of(trt.__version__) and change.name != "add_plugin"
        has_owner = not change.owner.startswith("IAlgorithm") or shim.library.has(change.owner)
        return is_gone and has_owner and change.feature != "none"

    due = list(filter(is_due, catalog.CHANGES))
    assert {change.feature for change in due} <= set(FEATURES)
    assert [
        change.qualified_name for change in due if change.feature not in patched_by(change)
    ] == []
