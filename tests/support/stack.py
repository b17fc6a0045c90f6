"""One choice of TensorRT, API and memory provider, simulated or real."""

import contextlib
import hashlib
import os
import subprocess
import sys
import textwrap
from pathlib import Path

import trtcompat
from trtcompat.backends.library import find_tensorrt
from trtcompat.builder import build_plan
from trtcompat.cuda import find_provider
from trtcompat.files import write_atomically

ROOT = Path(__file__).parents[2]
_plans = {}
_until_exit = contextlib.ExitStack()


class Stack:
    def __init__(self, version, api, memory, machine=None):
        self._machine = machine or {}
        self.version = version
        self.simulated = version != "real"
        self.options = {"api": api, "memory": memory}
        self.api = api
        self.memory = memory
        self._exits = contextlib.ExitStack()

    def __enter__(self):
        if self.simulated:
            self._exits.enter_context(trtcompat.testing.simulate(self.version, **self._machine))
        self.library = find_tensorrt()
        self.provider = find_provider(self.memory)
        return self

    def __exit__(self, *exception):
        self._exits.close()

    @property
    def machine(self):
        """The simulator's hooks."""
        from trtcompat.testing.simulation import current_machine

        return current_machine()

    def plan(self, model, *profiles, **options):
        """Built once, since a real build takes seconds. $TRTCOMPAT_PLANS keeps them on disk."""
        recipe = repr((self.simulated, str(self.library), profiles, options)).encode() + model
        key = hashlib.sha256(recipe).hexdigest()[:16]
        folder = os.environ.get("TRTCOMPAT_PLANS")
        if key not in _plans and folder and Path(folder, key).exists():
            _plans[key] = Path(folder, key).read_bytes()
        if key not in _plans:
            with self.provider.context.active():
                options["profiles"] = list(profiles) or None
                _plans[key] = bytes(build_plan(self.library, model, **options))
            if folder:
                write_atomically(Path(folder, key), _plans[key])
        return _plans[key]

    def load(self, plan, **options):
        """An engine that is closed when the test ends. pytest's plugins may have threads."""
        options.setdefault("cuda_graphs", "always")
        return self._exits.enter_context(trtcompat.load(plan, **{**self.options, **options}))

    def engine(self, model, *profiles, **options):
        return self.load(self.plan(model, *profiles), **options)

    def python(self, source, *arguments):
        """Run a script in a new process with both CUDA libraries. OPTIONS holds our choices."""
        prelude = (
            "import trtcompat, tests.support.stack\n"
            f"tests.support.stack.enter_simulation({self.version!r})\n"
            f"OPTIONS = {self.options!r}\n"
        )
        command = [sys.executable, "-c", prelude + textwrap.dedent(source), *map(str, arguments)]
        return subprocess.run(command, capture_output=True, text=True, cwd=ROOT, timeout=120)


def enter_simulation(version):
    """For the rest of this process, unless the version is "real"."""
    if version != "real":
        _until_exit.enter_context(trtcompat.testing.simulate(version))


def graph_launches(engine):
    """How often the graphs that the engine now holds were replayed."""
    return sum(
        g.launches for runner in engine._pool._runners for g in runner.graphs._graphs.values()
    )


def runner_count(engine):
    return len(engine._pool._runners)


def current_context(stack):
    """This thread's CUDA context, or 0."""
    driver = stack.provider.driver
    if driver is None:
        return stack.provider.api.Context.get_current() or 0
    return int(driver.api.cuCtxGetCurrent()[1] or 0)
