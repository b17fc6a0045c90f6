"""The one table of TensorRT releases, for the shim, the porter, the simulator and the matrix."""

from __future__ import annotations

from typing import NamedTuple


class Major(NamedTuple):
    """A major version, with what `trt.__version__` said in its first and its latest release."""

    first: str
    last: str
    #: It was not offered to everyone, so no script is taken to be for it without being told.
    limited: bool = False


class Release(NamedTuple):
    """A release that the matrix tests."""

    requirement: str
    #: The newest Python that NVIDIA has wheels for.
    newest_python: str
    #: Names from `trtcompat.testing.matrix.PROVIDERS`.
    providers: tuple[str, ...]
    simulated: bool = True
    #: Whether its Python module can be had and imported without a GPU.
    real_module: bool = True


MAJORS = {
    3: Major("3.0.1", "3.0.4"),
    4: Major("4.0.1.6", "4.0.1.6"),
    5: Major("5.0.2.6", "5.1.5.0"),
    6: Major("6.0.1.5", "6.0.1.8"),
    7: Major("7.0.0.11", "7.2.3.4"),
    8: Major("8.0.1.6", "8.6.1"),
    9: Major("9.0.1", "9.3.0", limited=True),
    10: Major("10.0.1", "10.16.1.11"),
    11: Major("11.0.0.114", "11.4.0.106"),
}
RELEASES = {
    "8.4": Release("nvidia-tensorrt==8.4.1.5", "3.10", ("pycuda", "cuda11"), real_module=False),
    "8.5": Release("tensorrt==8.5.3.1", "3.10", ("pycuda", "cuda11"), real_module=False),
    "8.6": Release("tensorrt==8.6.1", "3.11", ("pycuda", "cuda11", "cuda12")),
    "10.0": Release("tensorrt-cu12==10.0.1", "3.12", ("pycuda", "cuda12")),
    "10.16": Release("tensorrt-cu13==10.16.1.11", "3.13", ("pycuda", "cuda12", "cuda13")),
    "11.4": Release("tensorrt-cu13==11.4.0.106", "3.14", ("pycuda", "cuda12", "cuda13")),
    "rtx": Release("tensorrt-rtx-cu13==1.7.1.116", "3.14", ("pycuda", "cuda13"), simulated=False),
}

#: The major versions in which code changed its meaning.
FIRST_WITH_INT64 = 9
FIRST_WITHOUT_BINDINGS = 10
FIRST_STRONGLY_TYPED = 11

#: TensorRT-RTX calls itself 1.x, and has the API of this major version.
RTX_API = 11

NEWEST = max(MAJORS)
#: What `check` and `port` can move code to.
TARGETS = tuple(major for major in MAJORS if major >= FIRST_WITHOUT_BINDINGS)


def api_of(version: str) -> int:
    """The major version whose API a module has, by its `__version__`."""
    major = int(version.split(".")[0])
    return RTX_API if major < min(MAJORS) else min(major, NEWEST)
