"""The TensorRT inside NVIDIA's container images, by their tags."""

from __future__ import annotations

import re

from trtcompat.catalog import releases

# Each row: the first tag that shipped a major version. Tags past the last row that was looked up
# hold that row's version or a later one.
_MONTHLY = {(17, 12): 3, (18, 6): 4, (18, 9): 5, (19, 9): 6, (20, 1): 7, (21, 7): 8, (24, 5): 10}
_L4T = {(28, 2): 4, (31, 0): 5, (32, 3): 6, (32, 4): 7, (32, 6): 8, (36, 4): 10}
_DEEPSTREAM = {(4, 0): 5, (5, 0): 7, (6, 0): 8, (7, 1): 10}

_FAMILIES = (
    (r"nvidia/(?:tensorrt|pytorch|tensorflow|tritonserver):(\d\d)\.(\d\d)", _MONTHLY, (26, 3)),
    (r"(?:l4t|dustynv/|jetpack)\S*[:-]r(\d\d)\.(\d+)", _L4T, (38, 4)),
    (r"nvidia/deepstream(?:-l4t)?:(\d+)\.(\d+)", _DEEPSTREAM, (8, 0)),
)
_TAGGED_WITH_RELEASE = re.compile(r"l4t-tensorrt:r(\d+)\.")


def majors_in(image: str) -> tuple[int, int] | None:
    """The oldest and newest TensorRT that an image may hold. None for an image without one."""
    tagged = _TAGGED_WITH_RELEASE.search(image)
    if tagged:
        return int(tagged[1]), int(tagged[1])
    for pattern, first_tags, last_known in _FAMILIES:
        found = re.search(pattern, image)
        if found:
            tag = int(found[1]), int(found[2])
            major = max((m for first, m in first_tags.items() if first <= tag), default=None)
            if major is not None:
                return major, major if tag <= last_known else releases.NEWEST
    return None
