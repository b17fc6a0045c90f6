"""Write the catalog as a page of the docs: `python -m trtcompat.catalog.table`."""

from __future__ import annotations

from trtcompat.catalog import CHANGES, Change, Kind

_INTRODUCTION = """\
# API changes

<!-- Generated: python -m trtcompat.catalog.table > docs/api-changes.md -->

Every name that TensorRT removed, made read-only or gave another meaning. The shim,
`trtcompat check` and `trtcompat port` read the same data.

*Fidelity* says how well the replacement reproduces the old behaviour: **exact**, **approximate**,
or **impossible** where the code needs rewriting. Members of a removed class are not listed.

A test holds the table against the names in NVIDIA's real modules, 8.4 to 11.4. The entries for 5
to 7 come from the binding sources of 7.2. Those for 3 and 4 come from public scripts and NVIDIA's
documentation, and are not complete.
"""


def render() -> str:
    lines = [_INTRODUCTION]
    for major in sorted({change.gone_in for change in CHANGES}, reverse=True):
        changes = [change for change in CHANGES if change.gone_in == major]
        lines += [
            f"## TensorRT {major}",
            "",
            "| Name | Last | Fidelity | What to do |",
            "|---|---|---|---|",
        ]
        lines += [_row(change) for change in sorted(changes, key=lambda c: (c.owner, c.name))]
        lines.append("")
    return "\n".join(lines)


def _row(change: Change) -> str:
    kind = "" if change.kind is Kind.REMOVED else f" ({change.kind.value})"
    last = ".".join(map(str, change.last))
    return f"| `{change.qualified_name}`{kind} | {last} | {change.fidelity.value} | {change.cure} |"


if __name__ == "__main__":
    print(render(), end="")
