"""What to try, after a program has ended in an error that the shim could have spared it."""

from __future__ import annotations

import re

from trtcompat import catalog
from trtcompat.extras import install_command
from trtcompat.shim import messages
from trtcompat.written_for import Decision, widely_released

_EXTRAS = {"tensorrt": "tensorrt", "pycuda": "cuda12", "cuda": "cuda12"}


def suggest(error: BaseException | None, written_for: Decision) -> None:
    if isinstance(error, ModuleNotFoundError) and error.name in _EXTRAS:
        messages.say(
            f"{error.name} is missing, and so is all that could stand in for it. Try "
            f"{install_command(_EXTRAS[error.name])}, or without a GPU, --simulate 11.4."
        )
    elif isinstance(error, AttributeError):
        _suggest_version(error, written_for)


def _suggest_version(error: AttributeError, written_for: Decision) -> None:
    """Only the names of the script's era come back, and the source may not have shown it."""
    missing = re.search(r"(\w+)'(?: object)? has no attribute '(\w+)'", str(error))
    if missing is None:
        return
    owner, name = missing.groups()
    for change in catalog.named(name):
        # Python cuts a long class name short.
        is_meant = change.owner.startswith(owner) if change.owner else owner.startswith("tensorrt")
        if is_meant and change.gone_in <= written_for.major:
            messages.say(
                f"{change.summary}, and the script was taken as written for {written_for}. Try "
                f"--written-for {widely_released(change.gone_in - 1)}."
            )
            return
