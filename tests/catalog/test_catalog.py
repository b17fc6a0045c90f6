"""The catalog against the names of NVIDIA's real modules."""

from collections import Counter
from pathlib import Path

import pytest

from trtcompat import catalog
from trtcompat.catalog import table
from trtcompat.testing import surfaces

STEPS = list(zip(surfaces.VERSIONS, surfaces.VERSIONS[1:]))


def names_in(version):
    surface = surfaces.load(version)
    members = {**surface.classes, **surface.enums}
    names = {(catalog.MODULE, name) for name in surface.module}
    return names | {(owner, name) for owner in members for name in members[owner]}


def release(version):
    return tuple(map(int, version.split(".")))


@pytest.mark.parametrize(("old", "new"), STEPS)
def test_every_removed_name_has_an_entry(old, new):
    remaining = names_in(new)
    owners = {owner for owner, _ in remaining}
    for owner, name in names_in(old) - remaining:
        if owner in owners:
            change = catalog.find(owner, name)
            assert change, f"{owner}.{name} has no entry"
            assert release(old) <= change.last < release(new), change


@pytest.mark.parametrize("version", surfaces.VERSIONS)
def test_no_name_outlives_its_last_version(version):
    present = names_in(version)
    # Late releases of 10 have an unrelated method of this name.
    present.discard(("INetworkDefinition", "add_plugin"))
    removed = (change for change in catalog.CHANGES if change.kind is catalog.Kind.REMOVED)
    assert not [c for c in removed if c.last < release(version) and (c.owner, c.name) in present]


def test_no_entry_from_8_on_names_something_that_never_existed():
    ever = set().union(*map(names_in, surfaces.VERSIONS))
    assert not [c for c in catalog.CHANGES if c.last >= (8, 4) and (c.owner, c.name) not in ever]


def test_new_spellings_exist_once_the_old_ones_are_gone():
    present = {8: names_in("8.4"), 10: names_in("10.16"), 11: names_in("11.4")}
    for change in catalog.CHANGES:
        if change.renamed_to:
            assert (change.owner, change.renamed_to) in present[change.gone_in]
    for owner, methods in catalog.BY_NAME.items():
        assert {(owner, new) for new in methods.values()} <= present[11]


@pytest.mark.parametrize(("old", "new"), STEPS)
def test_arrivals_are_new_in_their_release(old, new):
    arrived = {(a.owner, a.name) for a in catalog.ARRIVALS if a.first == release(new)}
    assert arrived
    assert arrived <= names_in(new) - names_in(old)


def test_each_name_has_one_entry_that_says_what_to_do():
    counts = Counter(change.qualified_name for change in catalog.CHANGES)
    assert max(counts.values()) == 1
    assert all(change.cure.endswith(".") for change in catalog.CHANGES)


def test_table_in_the_docs_is_current():
    page = Path(__file__).parents[2] / "docs" / "api-changes.md"
    assert page.read_text("utf-8") == table.render(), "run: python -m trtcompat.catalog.table"
