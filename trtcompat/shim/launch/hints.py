"""What to try, after a program has ended in an error that the shim could have spared it."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from trtcompat.extras import install_command

if TYPE_CHECKING:
    from trtcompat.shim.eras import WrittenFor


def suggest_era(error: AttributeError, written_for: WrittenFor) -> None:
    """Only the names of the script's era come back, and the source may not have shown it."""
    from trtcompat import catalog
    from trtcompat.shim import messages

    missing = re.search(r"(\w+)'(?: object)? has no attribute '(\w+)'", str(error))
    if missing is None:
        return
    owner, name = missing.groups()
    for change in catalog.named(name):
        # Python cuts a long class name short.
        is_meant = change.owner.startswith(owner) if change.owner else owner.startswith("tensorrt")
        if is_meant and change.gone_in <= written_for.era:
            messages.say(
                f"{change.summary}, and the script was taken as written for {written_for}. Try "
                f"--written-for {change.gone_in - 1}."
            )
            return


def suggest_install(module: str | None) -> None:
    from trtcompat.shim import messages

    extra = {"tensorrt": "tensorrt", "pycuda": "cuda12", "cuda": "cuda12"}.get(module or "")
    if extra is not None:
        messages.say(
            f"{module} is missing, and so is all that could stand in for it. Try "
            f"{install_command(extra)}, or without a GPU, --simulate 11.4."
        )
