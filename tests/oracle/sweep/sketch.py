"""How a case of the sweep is declared, and the network that it draws on."""

import itertools
import zlib
from typing import Callable, NamedTuple

import numpy as np

from trtcompat.testing import surfaces

STATIC, DYNAMIC, IMPLICIT = ALL_MODES = ("static", "dynamic", "implicit")
EXPLICIT = (STATIC, DYNAMIC)
BATCH = 2

CASES = {}


class Case(NamedTuple):
    draw: Callable
    arguments: dict
    mode: str
    #: Whether it needs the INT8 flag, which every case in its network then gets.
    int8: bool


def cases(*modes, int8=False, **choices):
    """Register a function once for each mode and each combination of the choices."""

    def register(draw):
        for mode, *values in itertools.product(modes or [STATIC], *choices.values()):
            name = " ".join(filter(None, [draw.__name__, mode, *map(_label, values)]))
            CASES[name] = Case(draw, dict(zip(choices, values)), mode, int8)
        return draw

    return register


def _label(value):
    if isinstance(value, dict):
        return " ".join(f"{name}={_label(item)}" for name, item in value.items())
    return value.split(".")[-1] if isinstance(value, str) else str(value).replace(" ", "")


def members(enum):
    """Each member that TensorRT 8.5 has, as "Enum.MEMBER"."""
    return [f"{enum}.{name}" for name in surfaces.load("8.5").enums[enum]]


def each(name, values, **others):
    """Settings that leave a property at its default, and then give it each value."""
    return [others, *({**others, name: value} for value in values)]


class Sketch:
    """One case's part of a network. It has the network's own methods too."""

    def __init__(self, trt, network, name, prefix=""):
        self.trt, self.network, self.prefix = trt, network, prefix
        self.case = CASES[name]
        self.random = np.random.RandomState(zlib.crc32(self.case.draw.__name__.encode()))
        self.feeds = {}
        #: The dynamic axes of each input, and the inputs whose values are shapes.
        self.dynamic_axes, self.shape_inputs = {}, set()
        #: To assign once the outputs are marked.
        self.output_types = {}
        self._kept = []

    def __getattr__(self, name):
        return getattr(self.network, name)

    def draw(self):
        """Add the case's layers, and return its outputs."""
        arguments = {name: self.resolve(value) for name, value in self.case.arguments.items()}
        drawn = self.case.draw(self, **arguments)
        tensors = []
        for part in drawn if isinstance(drawn, list) else [drawn]:
            is_tensor = isinstance(part, self.trt.ITensor)
            tensors += [part] if is_tensor else map(part.get_output, range(part.num_outputs))
        return [tensor for tensor in tensors if tensor is not None]

    def resolve(self, value):
        is_member = isinstance(value, str) and value[:1].isupper() and "." in value
        if not is_member:
            return value
        enum, name = value.split(".")
        return getattr(getattr(self.trt, enum), name)

    def set(self, layer, settings=(), **more):
        for name, value in {**dict(settings), **more}.items():
            setattr(layer, name, self.resolve(value))
        return layer

    def values(self, shape, dtype="float32", low=-2, high=2):
        """Sixteenths, which half and TF32 hold exactly, or whole numbers. None of them is zero."""
        if dtype == "bool":
            return np.asarray(self.random.randint(0, 2, shape), bool)
        unit = 16 if "float" in dtype else 1
        low, high = (low, high) if "float" in dtype else (4 * low, 4 * high)
        pool = [n for n in range(int(low * unit), int(high * unit) + 1) if n]
        return np.asarray(self.random.choice(pool, shape) / unit, dtype)

    def weights(self, *shape, **options):
        return self.keep(self.values(shape, **{"low": -1, "high": 1, **options}))

    def keep(self, values, dtype=None):
        """TensorRT does not copy weights."""
        self._kept.append(np.array(values, dtype or getattr(values, "dtype", "float32"), order="C"))
        return self._kept[-1]

    def constant(self, values, dtype=None):
        array = self.keep(values, dtype)
        return self.add_constant(array.shape, array.reshape(-1)).get_output(0)

    def input(self, *shape, dtype="float32", dynamic=(0,), **limits):
        """An input that the network sees in this shape. Implicit batch feeds two of them."""
        batch = (BATCH,) if self.case.mode == IMPLICIT else ()
        return self._add_input(self.values((*batch, *shape), dtype, **limits), dynamic)

    def image(self, channels, *sizes, **options):
        """An input with a batch axis, unless that is implicit."""
        batch = {STATIC: (1,), DYNAMIC: (BATCH,), IMPLICIT: ()}[self.case.mode]
        options.setdefault("dynamic", (0, *range(2, 2 + len(sizes))))
        return self.input(*batch, channels, *sizes, **options)

    def given(self, values, dtype="float32", dynamic=()):
        """An input with these values, for each item if the batch is implicit."""
        array = np.array(values, dtype)
        is_implicit = self.case.mode == IMPLICIT
        return self._add_input(np.stack([array] * BATCH) if is_implicit else array, dynamic)

    def shape_input(self, *values):
        tensor = self.given(values, "int32")
        self.shape_inputs.add(tensor.name)
        return tensor

    def _add_input(self, array, dynamic):
        name, mode = f"{self.prefix}in{len(self.feeds)}", self.case.mode
        shape = array.shape[1:] if mode == IMPLICIT else array.shape
        axes = [axis for axis in dynamic if mode == DYNAMIC and axis < len(shape)]
        self.feeds[name], self.dynamic_axes[name] = array, axes
        shape = [-1 if axis in axes else size for axis, size in enumerate(shape)]
        return self.add_input(name, getattr(self.trt, array.dtype.name), shape)
