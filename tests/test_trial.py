import pytest

from trtcompat.execution.trial import Trial


@pytest.mark.parametrize("faster", ["first", "second"])
def test_the_faster_way_stays_despite_a_slow_call(faster):
    trial, used = Trial(["first", "second"]), []
    for _ in range(100):
        used.append(trial.way)
        is_cold = used.count(trial.way) == 1
        trial.record((50 if is_cold else 1) if trial.way == faster else 2)
    assert used[0] == "first"
    assert set(used[:24]) == {"first", "second"}
    assert set(used[24:]) == {faster}
