"""Every call of the table, from each release's form to each other's."""

import itertools
from types import SimpleNamespace

import pytest

from trtcompat.catalog.cuda_python import read_table
from trtcompat.shim.cuda.call_forms import Form, Translated

TABLE = {**read_table("driver"), **read_table("runtime")}
MODULE = SimpleNamespace(CUmemLocation=SimpleNamespace, CUmemLocationType=int)
MODULE.cudaMemLocation, MODULE.cudaMemLocationType = SimpleNamespace, int


def translated(name, written_for, installed, results=None):
    """The call, and a list that gets the arguments that reach the installed release."""
    old, new = (Form.parse(TABLE[name][release]) for release in (written_for, installed))
    seen = []

    def function(*args):
        seen.extend(args)
        return ("status", *(results or new.results))

    function.__name__ = name
    return Translated(MODULE, function, new, lambda: [old]), seen


def test_no_argument_or_result_of_an_older_release_is_lost():
    calls = {name: entry for name, entry in TABLE.items() if isinstance(entry[max(entry)], str)}
    for name, entry in calls.items():
        for older, newer in itertools.combinations(entry, 2):
            call, seen = translated(name, older, newer)
            old, new = Form.parse(entry[older]), Form.parse(entry[newer])
            given = [7 if p.lower().endswith("device") else p for p in old.parameters]
            results = call(*given)
            assert (len(seen), len(results)) == (len(new.parameters), 1 + len(old.results)), name
            passed_on = [getattr(value, "id", value) for value in seen if value]
            assert passed_on == [p for p in given if "buffer" not in str(p).lower()], name
            assert None not in results or "ErrorNode" in entry[older], name


@pytest.mark.parametrize(("device", "kind"), [(1, 1), (-1, 2)])
def test_a_device_becomes_a_location(device, kind):
    call, seen = translated("cudaMemPrefetchAsync", 12, 13)
    call("memory", 8, stream="stream", dstDevice=device)
    assert seen == ["memory", 8, SimpleNamespace(type=kind, id=device), 0, "stream"]


def test_results_are_taken_out_of_the_structure_that_now_holds_them():
    info = SimpleNamespace(errorNode="node", result="result")
    call, _ = translated("cudaGraphExecUpdate", 11, 13, [info])
    assert call("executable", "graph") == ("status", "node", "result")


def test_an_argument_that_the_installed_release_cannot_take_is_refused():
    call, _ = translated("cuCtxCreate", 13, 12)
    with pytest.raises(TypeError, match=r"no place for the argument.*\(flags, dev\)"):
        call("parameters", 0, 0)
