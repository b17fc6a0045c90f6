"""Any catalog name that no other rule rewrites: only the shim, or a person, can help."""

from __future__ import annotations

from trtcompat.port.findings import Rule

rule = Rule("TRT100", "removed-name", "A name that the target lacks and `port` has no rewrite for")

ADVICE_ON_A_GUESS = (
    " Only its variable's name suggests that this object is TensorRT's:"
    " annotate its type, or add `# trtcompat: ignore`."
)
