"""What the rest of a project means for one of its files."""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Mapping, NamedTuple

from trtcompat.catalog import Version
from trtcompat.port.reading.inference import Parameter
from trtcompat.port.reading.kinds import Kinds
from trtcompat.written_for import Decision


class Fact(Enum):
    """Something that one file tells the files that it shares engines with."""

    #: The shim has to see every call as it was written, as it does for implicit batch.
    HOLDS = auto()
    USES_SHIM = auto()
    #: What to write depends on a version that the project does not show, so nothing is written.
    UNDECIDED = auto()
    LEAVES_PYCUDA = auto()
    STAYS_ON_PYCUDA = auto()
    ASKS_FOR_PRECISION = auto()
    CALIBRATES = auto()
    BUILDS = auto()
    #: A build keeps the old output order and types of the models that it is given.
    KEEPS_MODELS = auto()
    #: A build still has to be rewritten, in a file that the command was not given.
    BUILD_IS_LEFT_OUT = auto()
    MAKES_EXPLICIT_BATCH = auto()
    PARSES_ONNX = auto()
    ADDS_PROFILE = auto()
    SEVERAL_PROFILES = auto()
    MAKES_NETWORK = auto()
    #: It adds a layer that the target, or TensorRT-RTX, may compute differently.
    ADDS_CHANGED_LAYER = auto()
    MARKS_OUT_OF_ORDER = auto()
    READS_BY_POSITION = auto()
    FEEDS_INT32 = auto()
    #: Importing the file installs the shim.
    INSTALLS = auto()

    # The project itself tells these, each to one file.
    #: Only other versions of TensorRT than the target import it.
    OUT_OF_REACH = auto()
    #: It always imports a file that installs the shim.
    IMPORTS_SHIM = auto()


#: These also reach a program that only loads plans, from the programs nearby that write them.
CARRIED_BY_PLANS = frozenset({Fact.HOLDS, Fact.MAKES_EXPLICIT_BATCH, Fact.KEEPS_MODELS})


class Goal(NamedTuple):
    """The versions that the code is to run on, and the rules that are turned off."""

    target: int
    oldest: Version | None = None
    ignore: frozenset[str] = frozenset()


class Models(NamedTuple):
    """What TensorRT 10 changed for the ONNX models that a file's engines are built from."""

    #: Why some of them could not be read, as a clause. Empty if all were.
    unknown: str = "no ONNX model is in sight"
    #: A model whose outputs TensorRT 8 listed in another order.
    reordered: str = ""
    #: The outputs of each such model, in that order.
    old_orders: tuple[tuple[str, ...], ...] = ()
    #: A model with int64 inputs or outputs.
    widened: str = ""
    has_dynamic_int64_input: bool = False


class HelperModule(NamedTuple):
    path: str
    #: The statement with which this file can import it.
    statement: str
    name: str
    #: The way from this file's folder to the module's, if that has to be put on `sys.path` first.
    way: str = ""


@dataclass(frozen=True)
class Situation:
    #: Absolute.
    path: str
    written_for: Decision
    #: False for a file that is read only because it belongs to the project.
    is_given: bool = True
    is_imported: bool = False
    #: Its imports lead to a module that asks which TensorRT it has.
    imports_version_test: bool = False
    models: Models = field(default_factory=Models)
    #: A file by which plans are built with `trtexec`, where no build of the project's has a say.
    trtexec_user: str = ""
    #: None if the file has to hold its helpers itself.
    helper_module: HelperModule | None = None
    #: TensorRT's member names that the project's own classes have too.
    borrowed: frozenset[str] = frozenset()
    #: Such as "torch in main.py", if the program also works in CUDA's primary context.
    gpu_library: str = ""
    #: Those of `api.LENDABLE` that a related file may take from another.
    taken_names: frozenset[str] = frozenset()
    #: Each fact, with the cause or the place that its teller gave.
    heard: Mapping[Fact, str] = field(default_factory=dict)
    passed: Mapping[Parameter, Kinds] = field(default_factory=dict)


class Exchange:
    """The facts that a file tells, and those that it asks for.

    A file is read again only if the answer to one of its questions turns out to be another.
    """

    def __init__(self, situation: Situation) -> None:
        self.situation = situation
        self.told: dict[Fact, str] = {}
        self.asked: set[Fact] = set()
        #: The names of the helpers that its fixes call.
        self.helpers: set[str] = set()

    def tell(self, fact: Fact, cause: str) -> None:
        self.told.setdefault(fact, cause)

    def __getitem__(self, fact: Fact) -> str:
        """The cause, from this file or another. Empty if the fact does not hold."""
        if fact in self.told:
            return self.told[fact]
        self.asked.add(fact)
        return self.situation.heard.get(fact, "")
