"""Which TensorRT a program was written for: the one decision that every command shares.

In order, it follows the caller's option, `written-for` in `[tool.trtcompat]`, what the project
pins, and the code of the whole project. Nothing here runs or imports the user's code.
"""

from trtcompat.written_for.clues import source_of
from trtcompat.written_for.decision import DEFAULT, HOW_TO_SAY, Decision, widely_released
from trtcompat.written_for.files import find_source, project_around, settings_table
from trtcompat.written_for.projects import Projects, decide, decide_library

__all__ = [
    "DEFAULT",
    "HOW_TO_SAY",
    "Decision",
    "Projects",
    "decide",
    "decide_library",
    "find_source",
    "project_around",
    "settings_table",
    "source_of",
    "widely_released",
]
