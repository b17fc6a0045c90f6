"""The recording of real TensorRT 8.5.3, and what counts as the same answer.

An answer is {"outputs": [{"dtype", "declared", "shape", "values"}]}, or {"refused": why}.
`declared` is the shape that the tensor had in the network.
"""

import functools
import json
import lzma
import re
from pathlib import Path

import numpy as np

RECORDING = Path(__file__).parents[1] / "sweep.trt-8.5.3.json.xz"
#: Of a value, and of the typical one beside it. Both builders may round products to TF32.
TOLERANCE = 5e-3
#: The shim's words when it stops a build. Each message names the layer and what to do.
STOPS = "cannot build the layer|has a zero point that is not zero|cannot share the input"
#: Cases that 8.5.3 computes against its own definition, and the shim does not.
OLD_FAULTS = "grid_sample .*CUBIC|quantize .* others|einsum static ii|unary implicit (NOT|SIGN)"


@functools.lru_cache(maxsize=None)
def recording():
    return json.loads(lzma.decompress(RECORDING.read_bytes()))


def computed():
    """The names of the cases that 8.5.3 ran."""
    return [name for name, answer in recording().items() if "outputs" in answer]


def difference(expected, actual, tolerance=TOLERANCE):
    """How an answer differs from one that has outputs, or None."""
    if "refused" in actual:
        return f"refused: {actual['refused']}"
    if len(actual["outputs"]) != len(expected["outputs"]):
        return f"{len(actual['outputs'])} outputs, not {len(expected['outputs'])}"
    for index, (want, got) in enumerate(zip(expected["outputs"], actual["outputs"])):
        for key in ("dtype", "shape", "declared"):
            if want[key] != got[key]:
                return f"output {index} has the {key} {got[key]}, not {want[key]}"
        wanted, values = np.array(want["values"], float), np.array(got["values"], float)
        finite = np.abs(wanted[np.isfinite(wanted)])
        margin = tolerance if "float" in want["dtype"] else 0
        typical = np.percentile(finite, 75) if finite.size else 0
        if not np.allclose(values, wanted, margin, margin * max(typical, 1e-3), equal_nan=True):
            return f"output {index} is {got['values']}, not {want['values']}"
    return None


def record(answers):
    """Add answers to the recording. Of a refusal, its first line is kept."""
    known = recording() if RECORDING.exists() else {}
    for name, answer in answers.items():
        why = answer.get("refused")
        known[name] = answer if why is None else {"refused": why.split("\n")[0]}
    text = json.dumps(known, sort_keys=True, separators=(",", ":"))
    RECORDING.write_bytes(lzma.compress(text.encode()))


def verdict(name, answer):
    """A word or two, of which only "wrong" is a failure, and how the answer differs."""
    why = difference(recording()[name], answer)
    if why is None:
        return "same", ""
    if "NotSimulatedError" in why:
        return "not simulated", why
    if re.search(STOPS, why):
        return "stopped", why
    return "old fault" if re.match(OLD_FAULTS, name) else "wrong", why


def wrong_among(answers):
    verdicts = {name: verdict(name, answer) for name, answer in answers.items()}
    return {name: why for name, (word, why) in verdicts.items() if word == "wrong"}
