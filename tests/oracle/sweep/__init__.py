"""Every layer of TensorRT 8.5, with every setting that changes its values.

`CASES` names the networks, `answers` runs some on a `tensorrt` module, and `difference` holds an
answer to the one in `recording()`, which real TensorRT 8.5.3 gave.
`python -m tests.oracle.sweep` runs them all.
"""

from tests.oracle.sweep import arithmetic, chains, control, movement, windows  # noqa: F401
from tests.oracle.sweep.comparing import computed, difference, recording, wrong_among
from tests.oracle.sweep.running import answers, answers_of, batches
from tests.oracle.sweep.sketch import CASES

__all__ = [
    "CASES",
    "answers",
    "answers_of",
    "batches",
    "computed",
    "difference",
    "recording",
    "wrong_among",
]
