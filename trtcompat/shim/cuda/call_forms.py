"""Calling one release of cuda-python with the arguments and results of another."""

from __future__ import annotations

import re
from types import ModuleType
from typing import Callable, Mapping, NamedTuple, Sequence, SupportsInt

Call = Callable[..., Sequence[object]]

#: What a release is given for a parameter that the caller's release lacks. Otherwise None.
_NEUTRAL: dict[str, object] = {"flags": 0, "logbuffer": b"", "buffersize": 0}
#: A log stays empty. No other argument may be dropped, unless it is None or 0.
_DROPPED = ("logbuffer", "buffersize")
#: Results that became fields of another, or went away.
_FIELDS_OF_INFO = {"errornode": "errorNode", "updateresult": "result"}
_ABSENT = {"failidx": 2**64 - 1}
_DEVICES = ("device", "dstdevice")
_ON_DEVICE, _ON_HOST = 1, 2


class Form(NamedTuple):
    """What a call takes, and what it returns after the status."""

    parameters: tuple[str, ...]
    defaults: Mapping[str, int]
    results: tuple[str, ...]

    @classmethod
    def parse(cls, text: str) -> Form:
        """From a text such as "hGraph numEdges=0 -> from to numEdges"."""
        taken, returned = (side.split() for side in text.split("->"))
        parts = [parameter.partition("=") for parameter in taken]
        defaults = {name: int(default) for name, _, default in parts if default}
        return cls(tuple(name for name, _, _ in parts), defaults, tuple(returned))

    def bind(self, args: Sequence[object], kwargs: Mapping[str, object]) -> list[object] | None:
        """The arguments in order, or None if the call is not of this form."""
        given = {**self.defaults, **dict(zip(self.parameters, args)), **kwargs}
        repeats = not kwargs.keys().isdisjoint(self.parameters[: len(args)])
        if repeats or len(args) > len(self.parameters) or given.keys() != set(self.parameters):
            return None
        if isinstance(given.get("location"), SupportsInt):  # a device's number is no location
            return None
        return [given[name] for name in self.parameters]


class Translated:
    """A function that has the installed form, and also answers calls of the other forms."""

    def __init__(
        self, module: ModuleType, function: Call, installed: Form, forms: Callable[[], list[Form]]
    ) -> None:
        """`forms` lists those that the caller may mean, the likeliest first."""
        self.__wrapped__ = function
        self.__name__, self.__doc__ = function.__name__, function.__doc__
        self._module = module
        self._installed = installed
        self._forms = forms

    def __call__(self, *args: object, **kwargs: object) -> Sequence[object]:
        for form in self._forms():
            arguments = form.bind(args, kwargs)
            if arguments is not None:
                status, *results = self.__wrapped__(*self._arguments(form, arguments))
                return (status, *self._results(form, results))
        return self.__wrapped__(*args, **kwargs)  # for its own TypeError

    def _arguments(self, form: Form, arguments: list[object]) -> list[object]:
        given = dict(zip(map(_key, form.parameters), arguments))
        wanted = list(map(_key, self._installed.parameters))
        if "location" in wanted:
            given = dict(map(self._as_location, given.items()))
        if len(given) == len(wanted):  # at most, a name changed
            return list(given.values())
        for key, value in given.items():
            if value and key not in (*wanted, *_DROPPED):
                raise TypeError(
                    f"{self.__name__} of the installed cuda-python has no place for the argument "
                    f"{key}. Call it with ({', '.join(self._installed.parameters)})."
                )
        return [given.get(key, _NEUTRAL.get(key)) for key in wanted]

    def _as_location(self, argument: tuple[str, object]) -> tuple[str, object]:
        key, device = argument
        if key not in _DEVICES or not isinstance(device, SupportsInt):
            return argument
        name = "cudaMemLocation" if self.__name__.startswith("cuda") else "CUmemLocation"
        kind = getattr(self._module, f"{name}Type")(_ON_HOST if int(device) == -1 else _ON_DEVICE)
        location = getattr(self._module, name)()
        location.type, location.id = kind, int(device)
        return "location", location

    def _results(self, form: Form, results: list[object]) -> list[object]:
        if len(results) == len(form.results):
            return results
        found = {**_ABSENT, **dict(zip(map(_key, self._installed.results), results))}
        for key, field in _FIELDS_OF_INFO.items():
            found.setdefault(key, getattr(found.get("resultinfo"), field, None))
        return [found.get(_key(name)) for name in form.results]


def _key(name: str) -> str:
    """The same for "pId" and "id_out", as releases spell one thing."""
    return re.sub(r"^p?h?(?=[A-Z])|_out$", "", name).lower()
