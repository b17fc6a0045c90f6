"""The order of bindings that the user pinned, for plans that list their tensors in another."""

from __future__ import annotations

import os
from typing import Sequence, Tuple

from trtcompat.builder.model import OnnxModel
from trtcompat.builder.output_order import onnx_outputs_in_old_order
from trtcompat.errors import InputError
from trtcompat.shim.messages import say_once

Order = Tuple[str, ...]


def parse(binding_order: object) -> tuple[Order, ...]:
    """One order, or a list of them. Each is a list of names, or the path of an ONNX model."""
    if _is_model(binding_order):
        return (_of_model(binding_order),)
    if not isinstance(binding_order, (list, tuple)):
        raise _not_an_order(binding_order)
    is_one_order = any(isinstance(item, str) and not _is_model(item) for item in binding_order)
    given = [binding_order] if is_one_order else binding_order
    orders = [_of_model(order) if _is_model(order) else order for order in given]
    for order in orders:
        if not isinstance(order, (list, tuple)) or not all(isinstance(n, str) and n for n in order):
            raise _not_an_order(order)
        if len(set(order)) != len(order):
            raise InputError(f"The binding order {list(order)} names a tensor twice.")
    return tuple(tuple(order) for order in orders if order)


def _is_model(value: object) -> bool:
    is_named_so = isinstance(value, str) and value.lower().endswith(".onnx")
    return is_named_so or isinstance(value, os.PathLike)


def _of_model(path: object) -> Order:
    model = OnnxModel.read(str(path))
    outputs = onnx_outputs_in_old_order(model.decode("Reading the order of a model's outputs"))
    if not outputs:
        raise InputError(f"{model} has no outputs, so it gives no binding order. Is it a model?")
    return tuple(outputs)


def _not_an_order(value: object) -> InputError:
    return InputError(
        'A binding order is a list of tensor names, such as ["boxes", "scores"], or the path '
        f"of an ONNX model, not {value!r}."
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
