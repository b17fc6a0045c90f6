"""Functions whose keyword arguments are declared once, as the fields of a dataclass."""

from __future__ import annotations

import inspect
from dataclasses import fields
from typing import TYPE_CHECKING, Any, Callable, Mapping, TypeVar

if TYPE_CHECKING:
    from typing_extensions import Concatenate, ParamSpec

    Fields = ParamSpec("Fields")

First = TypeVar("First")
Result = TypeVar("Result")


def keywords_of(
    options: Callable[Fields, Any],
) -> Callable[
    [Callable[Concatenate[First, ...], Result]], Callable[Concatenate[First, Fields], Result]
]:
    """Show the fields in place of `**options`, to type checkers, editors and `help`."""

    def decorate(function: Any) -> Any:
        signature = inspect.signature(function)
        first, _ = signature.parameters.values()
        declared = inspect.signature(options).parameters.values()
        keywords = [field.replace(kind=field.KEYWORD_ONLY) for field in declared]
        function.__signature__ = signature.replace(parameters=[first, *keywords])
        function.__doc__ = "\n\n".join(inspect.getdoc(part) or "" for part in (function, options))
        return function

    return decorate


def options_among(kind: type, values: Mapping[str, Any]) -> dict[str, Any]:
    """Those of the values that the dataclass has a field for."""
    return {field.name: values[field.name] for field in fields(kind) if field.name in values}
