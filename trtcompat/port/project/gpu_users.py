"""Which programs have a library in them that works in CUDA's primary context."""

from __future__ import annotations

import os
from typing import Sequence

from trtcompat.port.project.graph import Graph


def gpu_libraries(graph: Graph, groups: Sequence[Sequence[str]]) -> dict[int, str]:
    """By group, such a library with a file that uses it, in the group or among its imports."""
    outlines = graph.outlines
    reached = {
        path: f"{outline.gpu_library} in {os.path.basename(path)}"
        for path, outline in outlines.items()
        if outline.gpu_library
    }
    pending = list(reached)
    for path in pending:
        for importer, _ in graph.importers.get(path, ()):
            if importer not in reached:
                reached[importer] = reached[path]
                pending.append(importer)
    found = {at: reached[p] for at, group in enumerate(groups) for p in group if p in reached}
    if not any(outline.imports_by_name for outline in outlines.values()):
        return found
    # Any two groups may be one program, in which two ways to start pycuda push two contexts.
    starting = [
        at
        for at, group in enumerate(groups)
        if any(name.startswith("pycuda.autoinit") for p in group for name in outlines[p].imports)
    ]
    cause = next((found[at] for at in starting if at in found), "")
    return {**dict.fromkeys(starting, cause), **found}
