"""The order of bindings that the user pinned, for plans that list their tensors in another."""

from __future__ import annotations

from typing import Sequence, Tuple

from trtcompat.errors import InputError
from trtcompat.shim.messages import say_once

Order = Tuple[str, ...]


def parse(binding_order: object) -> tuple[Order, ...]:
    """One list of names, or a list of such lists."""
    if not isinstance(binding_order, (list, tuple)):
        raise _not_an_order(binding_order)
    is_one_order = any(isinstance(item, str) for item in binding_order)
    orders = [binding_order] if is_one_order else binding_order
    for order in orders:
        if not isinstance(order, (list, tuple)) or not all(isinstance(n, str) and n for n in order):
            raise _not_an_order(order)
        if len(set(order)) != len(order):
            raise InputError(f"The binding order {list(order)} names a tensor twice.")
    return tuple(tuple(order) for order in orders if order)


def _not_an_order(value: object) -> InputError:
    return InputError(
        f'A binding order is a list of tensor names, such as ["boxes", "scores"], not {value!r}.'
    )


def arrange(names: Sequence[str], pinned: Sequence[Order]) -> Order | None:
    """An engine's tensors in the latest pinned order that fits them, or None if none does."""
    for order in reversed(pinned):
        if set(order) <= set(names):
            in_order = iter(order)
            return tuple(next(in_order) if name in order else name for name in names)
    if pinned:
        say_once(
            f"No pinned binding order fits the engine whose tensors are {list(names)}, so it "
            "keeps that order. Check the spelling of the names."
        )
    return None
