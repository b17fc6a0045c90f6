"""What differs between releases 11.8, 12 and 13 of cuda-python.

tests/shim/cuda_libraries/compare_releases.py writes the table from NVIDIA's own modules.
"""

from __future__ import annotations

import json
from pathlib import Path
from typing import Dict, Union

Entry = Dict[int, Union[str, int, None]]
"""For each release that has the name: a call's form such as "flags dev -> pctx", a number, or
None for a class or a field."""


def read_table(part: str) -> dict[str, Entry]:
    """`part` is "driver", "runtime" or "nvrtc"."""
    table = json.loads(Path(__file__).with_suffix(".json").read_bytes())[part]
    return {name: {int(k): v for k, v in entry.items()} for name, entry in table.items()}
