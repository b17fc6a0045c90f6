import json
import random

import pytest

from trtcompat.plan import not_a_plan, split_header

PLAN = b"ftrt" + bytes(range(256))


def with_header(text):
    return len(text).to_bytes(4, "little") + text + PLAN


def test_a_header_is_split_off_without_copying_the_plan():
    data = with_header(b'{"stride": 32}')
    header, metadata, plan = split_header(data)
    assert (header + plan, metadata, plan) == (data, {"stride": 32}, PLAN)
    assert plan.obj is data


@pytest.mark.parametrize(
    "data",
    [
        PLAN,
        b"ftrt{}",
        b"",
        with_header(b"[1]"),
        with_header(b"{\xff}"),
        with_header(b'{"a":' * 100_000),
        with_header(b"{}")[:5],
    ],
    ids=range(7),
)
def test_anything_else_is_left_alone(data):
    assert split_header(data) == (b"", {}, data)


def test_fuzzed_headers_never_crash_or_lose_a_byte():
    rng = random.Random(0)
    whole = with_header(json.dumps({"names": {"0": "é"}, "sizes": [1, 2.5, None]}).encode())
    found = 0
    for _ in range(5000):
        data = bytearray(whole[: rng.choice([len(whole), rng.randrange(80)])])
        for _ in range(rng.randrange(4)):
            start = rng.randrange(64)
            data[start : start + rng.randrange(3)] = rng.choices(
                b'{}[]"\0\xff9\\', k=rng.randrange(3)
            )
        header, metadata, plan = split_header(data)
        assert header + plan == data
        assert metadata == (json.loads(header[4:]) if header else {})
        assert not_a_plan(data) != ""
        found += bool(header)
    assert 0 < found < 5000
