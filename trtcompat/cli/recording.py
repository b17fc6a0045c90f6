"""The options of `trtcompat run` that record a script's engine calls, or compare them."""

from __future__ import annotations

import argparse
import atexit
import os
import sys
import threading
from pathlib import Path
from typing import Callable, NoReturn

from trtcompat.cli.options import parse_count, parse_size
from trtcompat.cli.tables import printable
from trtcompat.errors import InputError, TrtCompatError
from trtcompat.files import write_atomically
from trtcompat.startup import Step

_DEPENDENT_OPTIONS = {
    "record": ("max_calls", "max_size"),
    "compare": ("tolerance", "allow", "json"),
}


def add_recording_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("record and compare")
    mode = group.add_mutually_exclusive_group()
    mode.add_argument(
        "--record", type=Path, metavar="FILE", help="save each engine call's inputs and outputs"
    )
    mode.add_argument(
        "--compare",
        type=Path,
        metavar="FILE",
        help="hold each engine call to a recording; exit 1 if one differs, or none was compared",
    )
    group.add_argument(
        "--max-calls", type=parse_count, metavar="N", help="record this many calls (default 100)"
    )
    group.add_argument(
        "--max-size", type=parse_size, metavar="SIZE", help="record this much data (default 256M)"
    )
    group.add_argument("--tolerance", type=float, help="as for verify (default 0.01)")
    group.add_argument(
        "--allow",
        action="append",
        choices=("order", "types", "inputs"),
        help="accept outputs in another order or type, or skip calls with other inputs",
    )
    group.add_argument("--json", type=Path, metavar="FILE", help="also write the result as JSON")


class Session:
    """What the options asked for."""

    def __init__(self, args: argparse.Namespace) -> None:
        from trtcompat.recording.session import Comparer, Recorder
        from trtcompat.recording.tap import tap_process

        self._json = args.json and args.json.absolute()
        if self._json:
            _check_report_target(self._json, args.compare)
        self._work: Recorder | Comparer
        if args.record is not None:
            self._work = Recorder(args.record, args.max_calls, args.max_size)
        else:
            self._work = Comparer(args.compare, args.tolerance, args.allow or ())
        self._work.spool.bequeath()
        self._process: int | None = os.getpid()
        self.step = Step.of(tap_process)
        """For each of the script's processes, after any simulation and before the shim."""

    @classmethod
    def asked_for(cls, args: argparse.Namespace) -> Session | None:
        for mode, options in _DEPENDENT_OPTIONS.items():
            for option in options:
                if getattr(args, option) is not None and getattr(args, mode) is None:
                    raise InputError(f"--{option.replace('_', '-')} goes with --{mode} FILE.")
        return None if args.record is None and args.compare is None else cls(args)

    def run(self, script: Callable[[], int]) -> int:
        """The script's exit status if it failed, or else that of the session."""
        leave = os._exit

        def conclude_and_leave(status: int) -> NoReturn:
            """Scripts call `os._exit` to get round a crash in TensorRT's destructors."""
            try:
                leave(self._conclude(status))
            except TrtCompatError as error:
                print(f"trtcompat: error: {error}", file=sys.stderr)
            finally:
                leave(status or 1)

        os._exit = conclude_and_leave
        sys.addaudithook(self._refuse_exec)
        status = 1
        try:
            status = _to_the_end(script)
        finally:
            os._exit = leave
            status = self._conclude(status)
        return status

    def _refuse_exec(self, event: str, arguments: object) -> None:
        if event == "os.exec" and os.getpid() == self._process:
            raise InputError(
                "The script replaces its process with os.exec, after which nothing could be "
                "recorded or compared. Run the program that it starts, or have it use subprocess."
            )

    def _conclude(self, status: int) -> int:
        if os.getpid() != self._process:  # a fork of the script
            return status
        self._process = None
        try:
            passed = self._finish()
        finally:
            self._work.spool.remove()
        return status or int(not passed)

    def _finish(self) -> bool:
        outcome = self._work.finish()
        sys.stdout.flush()
        print("trtcompat:", "\n".join(map(printable, str(outcome).split("\n"))), file=sys.stderr)
        if self._json:
            try:
                write_atomically(self._json, f"{outcome.details}\n".encode())
            except OSError as error:
                raise InputError(f"Cannot write {str(self._json)!r}: {error.strerror}.") from error
        return outcome.passed


def _check_report_target(path: Path, recording: Path) -> None:
    """With its FILE forgotten, --json takes the script's name."""
    if path.resolve() == recording.resolve():
        raise InputError("--json would replace the recording. Name another file.")
    if path.is_dir() or not path.parent.is_dir():
        raise InputError(f"Cannot write {str(path)!r}. Name a file in a folder that exists.")
    if path.is_file() and path.read_bytes()[:1] not in (b"", b"{"):
        raise InputError(
            f"{str(path)!r} exists and is not JSON, so it will not be replaced. Name another "
            "file, as in: --json result.json script.py"
        )


def _to_the_end(script: Callable[[], int]) -> int:
    """Do what Python does on exit, when it is too late to change the status.

    The script's threads, exit handlers and child processes may still run engines.
    """
    try:
        status = script()
    except SystemExit as stop:
        status = stop.code if isinstance(stop.code, int) else int(stop.code is not None)
        if not isinstance(stop.code, (int, type(None))):
            print(stop.code, file=sys.stderr)
    threading._shutdown()  # type: ignore[attr-defined]
    atexit._run_exitfuncs()
    return status
