"""Run the sweep on the installed TensorRT, and list what differs from the recording."""

import argparse
import json
import re
import threading
from pathlib import Path

from tests.oracle.sweep import CASES
from tests.oracle.sweep.workers import sweep


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("log", type=Path, help="gets a line for each answer; a second run resumes")
    parser.add_argument("--match", default="", help="a regular expression for the cases' names")
    parser.add_argument("--processes", type=int, default=3)
    parser.add_argument("--batch", type=int, default=24, help="how many cases share a network")
    parser.add_argument("--half", action="store_true", help="set the FP16 flag")
    options = parser.parse_args()
    options.log.touch()
    found = dict(map(json.loads, options.log.read_text().splitlines()))
    names = [name for name in CASES if re.search(options.match, name)]
    lock = threading.Lock()

    def report(answers):
        with lock, options.log.open("a") as log:
            log.writelines(json.dumps(item) + "\n" for item in answers.items())
            found.update(answers)

    missing = [name for name in names if name not in found]
    sweep(missing, report, options.processes, options.batch, options.half)


if __name__ == "__main__":
    main()
