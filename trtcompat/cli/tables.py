"""Printing tables whose cells stay plain text, whatever a tensor or a layer is called."""

from __future__ import annotations

import sys
from typing import Iterable, Sequence


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for heading in headings:
        table.add_column(heading, overflow="fold")
    for row in rows:
        table.add_row(*(Text(printable(cell)) for cell in row))
    # A pipe has no width to fit, and grep wants each row on one line.
    Console(width=None if sys.stdout.isatty() else 10_000).print(table)


def printable(value: object) -> str:
    """Control characters are shown, not sent to the terminal."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in str(value))
