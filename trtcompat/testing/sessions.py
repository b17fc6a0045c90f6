"""nox sessions for the matrix, which end in one table."""

from __future__ import annotations

import contextlib
import json
import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any, Callable, Iterator, Mapping, NoReturn, Sequence

import trtcompat
from trtcompat.catalog.releases import RELEASES
from trtcompat.errors import InputError
from trtcompat.extras import require
from trtcompat.testing import matrix, summary
from trtcompat.testing.baseline import Baseline
from trtcompat.testing.hardware import why_no_gpu
from trtcompat.testing.matrix import PROVIDERS, Cell
from trtcompat.testing.plans import Plans
from trtcompat.testing.summary import Outcome

if TYPE_CHECKING:
    from nox import Session

BACKEND = "uv|virtualenv"
SUMMARY_FILE = "trtcompat-summary.md"

_outcomes: dict[Cell, Outcome] = {}


def nox_matrix(
    *,
    install: Sequence[str] = (),
    args: Sequence[str] = (),
    versions: Sequence[str] = tuple(RELEASES),
    providers: Sequence[str] = tuple(PROVIDERS),
    pythons: Sequence[str] = (),
    shim: int | str | None = None,
    plans: Plans | None = None,
    baseline: str | None = None,
) -> None:
    """Add the sessions `simulated`, `builder` and `gpu` to a noxfile. Each runs pytest.

    Args:
        install: What to give `pip install` besides pytest and trtcompat, such as ["-e", "."].
        args: What to give pytest. Arguments after `nox --` are added.
        versions: Of "8.4", "8.5", "8.6", "10.0", "10.16", "11.4" and "rtx".
        providers: Of "pycuda", "cuda11", "cuda12" and "cuda13" (cuda-python's releases).
        pythons: Such as "3.10". The default is the one that runs nox.
        shim: The TensorRT that the project was written for, to test it under the shim.
        plans: The ONNX model that stands in for each real plan in the simulator, by their paths.
        baseline: One of `versions`. It runs first, and the others must give its answers.
    """
    lists = {"install": install, "args": args, "versions": versions, "providers": providers}
    for name, given in {**lists, "pythons": pythons}.items():
        if isinstance(given, str) or not all(isinstance(item, str) for item in given):
            raise InputError(f"{name} must be a list of strings, not {given!r}.")
    if not isinstance(plans or {}, Mapping):
        raise InputError(f"plans must be a dict like {{'a.engine': 'a.onnx'}}, not {plans!r}.")
    stand_ins = [f"--trtcompat-plan={plan}={model}" for plan, model in (plans or {}).items()]
    matrix.check_choices("baseline", [baseline], [*versions, None])
    answers = Baseline(baseline)
    pythons = pythons or ["{}.{}".format(*sys.version_info)]
    options = [*args, *([] if shim is None else [f"--trtcompat-shim={shim}"])]

    def simulated(session: Session, cell: Cell) -> None:
        """Test on a simulated TensorRT."""
        session.install("pytest", *own_requirement("onnx"), *install)
        choices = f"--trtcompat={cell.tensorrt}", f"--trtcompat-provider={cell.provider}"
        run_pytest(session, cell, *choices, *stand_ins, *answers.options(session, cell), *options)

    def builder(session: Session, cell: Cell) -> None:
        """Test the code that builds plans on real TensorRT-RTX, with no GPU."""
        session.install("pytest", *own_requirement("onnx"), *install)
        install_or_skip(session, cell, RELEASES[cell.tensorrt].requirement)
        run_pytest(session, cell, "--trtcompat=builder", *options)

    def gpu(session: Session, cell: Cell) -> None:
        """Test on real TensorRT and a GPU."""
        reason = why_no_gpu()
        if reason:
            skip(session, cell, reason)
        session.install("pytest", *own_requirement("onnx"), *install)
        install_or_skip(session, cell, RELEASES[cell.tensorrt].requirement)
        install_or_skip(session, cell, *own_requirement(PROVIDERS[str(cell.provider)].extra))
        run_pytest(session, cell, "--trtcompat=real", *answers.options(session, cell), *options)

    simulated_cells = matrix.cells(matrix.SIMULATED, pythons, versions, providers)
    gpu_cells = matrix.cells(matrix.REAL_GPU, pythons, versions, providers)
    if not (simulated_cells or gpu_cells):
        pairs = "; ".join(f"{name}: {', '.join(r.providers)}" for name, r in RELEASES.items())
        raise InputError(f"None of these versions goes with these providers. Valid are {pairs}.")
    add_sessions(simulated, answers.first(simulated_cells))
    builder_cells = matrix.cells(matrix.REAL_BUILDER, pythons, ["rtx"])
    add_sessions(builder, builder_cells, default="rtx" in versions)
    add_sessions(gpu, answers.first(gpu_cells))
    _nox().session(_summary, name="summary", python=False, default=False)


def add_sessions(
    test: Callable[[Session, Cell], None], cells: Sequence[Cell], *, default: bool = True
) -> None:
    """A session for each cell, named after `test`. Whatever happens in it reaches the table."""
    nox = _nox()

    def run(session: Session, cell: Cell) -> None:
        session.notify("summary")
        _outcomes[cell] = Outcome(failure="no test ran")
        test(session, cell)

    run.__doc__ = test.__doc__
    parameters = [nox.param(cell.python, cell, id=str(cell), tags=cell.tags) for cell in cells]
    if parameters:
        parametrized = nox.parametrize("python,cell", parameters)(run)
        nox.session(parametrized, name=test.__name__, venv_backend=BACKEND, default=default)


def run_pytest(session: Session, cell: Cell, *args: str, env: dict[str, str] | None = None) -> None:
    report = Path(session.create_tmp()).resolve() / "junit.xml"
    report.unlink(missing_ok=True)
    command = ["python", "-m", "pytest", f"--junitxml={report}", *args, *session.posargs]
    with _recording(cell, report):
        session.run(*command, env=env)
    if not report.exists():
        skip(session, cell, "nox was told not to run the tests")
    if not (_outcomes[cell].passed or _outcomes[cell].built):
        skip(session, cell, "every test was skipped")


@contextlib.contextmanager
def _recording(cell: Cell, report: Path) -> Iterator[None]:
    finished = False
    try:
        yield
        finished = True
    finally:
        outcome = Outcome.from_junit(report) if report.exists() else Outcome()
        unexplained = not finished and not outcome.failed
        _outcomes[cell] = outcome._replace(failure="pytest's exit status" if unexplained else "")


def install_or_skip(session: Session, cell: Cell, *arguments: str) -> None:
    from nox.command import CommandFailed

    try:
        session.install(*arguments)
    except CommandFailed:
        skip(session, cell, f"{arguments[-1]} cannot be installed here")


def skip(session: Session, cell: Cell, reason: str) -> NoReturn:
    _outcomes[cell] = _outcomes[cell]._replace(failure="", skip_reason=reason)
    session.skip(reason)


def own_requirement(extra: str) -> list[str]:
    """pip's arguments for the very trtcompat that is running, wherever that came from."""
    from importlib.metadata import distribution

    checkout = Path(trtcompat.__file__).parents[1]
    if (checkout / "pyproject.toml").exists():
        return ["-e", f"{checkout}[{extra}]"]
    origin = json.loads(distribution("trtcompat").read_text("direct_url.json") or "{}")
    if not origin:
        return [f"trtcompat[{extra}]=={trtcompat.__version__}"]
    url, vcs = origin["url"], origin.get("vcs_info")
    return [f"trtcompat[{extra}] @ " + (f"{vcs['vcs']}+{url}@{vcs['commit_id']}" if vcs else url)]


def _summary(session: Session) -> None:
    """Print the table of the sessions that ran. It follows them by itself."""
    if not _outcomes:
        session.skip("no session of the matrix ran")
    summary.print_table(_outcomes)
    markdown, path = summary.as_markdown(_outcomes), session.cache_dir.parent / SUMMARY_FILE
    path.write_text(markdown, encoding="utf-8")
    session.log(f"As Markdown: {path}")
    if os.environ.get("GITHUB_STEP_SUMMARY"):
        with open(os.environ["GITHUB_STEP_SUMMARY"], "a", encoding="utf-8") as step_summary:
            step_summary.write(markdown)


def _nox() -> Any:
    return require("nox", extra="nox", purpose="The test matrix")
