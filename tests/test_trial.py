import pytest

from trtcompat.execution.trial import Trial


def ways_used(seconds_of, calls):
    trial, used = Trial(), []
    for call in range(calls):
        used.append("other" if trial.chosen else "usual")
        trial.record(seconds_of(used[-1], call))
    return used


@pytest.mark.parametrize("faster", ["usual", "other"])
def test_the_faster_way_stays_despite_slow_calls(faster):
    used = ways_used(lambda way, call: 50 if call % 7 == 0 else 1 + (way != faster), 1000)
    assert set(used[:20]) == {"usual"}
    assert set(used[48:]) == {faster}


def test_a_load_that_ends_in_mid_trial_does_not_favour_the_other_way():
    for end in range(60):
        used = ways_used(lambda way, call, end=end: 9 * (call < end) + (way == "other"), 100)
        assert used[-1] == "usual"


def test_a_later_trial_follows_a_change():
    used = ways_used(lambda way, call: (way == "other") != (call < 1000), 3000)
    assert (used[999], used[-1]) == ("other", "usual")
