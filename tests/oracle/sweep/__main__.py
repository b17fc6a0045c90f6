"""Run the sweep on the installed TensorRT, and list what differs from the recording."""

import argparse
import collections
import json
import re
import sys
import threading
from pathlib import Path

from tests.oracle.sweep import CASES, comparing
from tests.oracle.sweep.workers import sweep


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("log", type=Path, help="gets a line for each answer; a second run resumes")
    parser.add_argument("--match", default="", help="a regular expression for the cases' names")
    parser.add_argument("--processes", type=int, default=3)
    parser.add_argument("--record", action="store_true", help="on TensorRT 8.5.3: keep the answers")
    options = parser.parse_args()
    names = [name for name in CASES if re.search(options.match, name)]
    if options.record:
        return comparing.record(_answers(names, options.log, options.processes))
    wanted = [name for name in comparing.computed() if name in names]
    found, tally = _answers(wanted, options.log, options.processes), collections.Counter()
    for name in wanted:
        word, why = comparing.verdict(name, found[name])
        tally[word] += 1
        if word != "same":
            print(f"{word}: {name}: {why[:300]}")
    print("Against TensorRT 8.5.3:", ", ".join(f"{n} {word}" for word, n in tally.most_common()))
    return int("wrong" in tally)


def _answers(names, path, processes):
    path.touch()
    found, lock = dict(map(json.loads, path.read_text().splitlines())), threading.Lock()

    def report(answers):
        with lock, path.open("a") as log:
            log.writelines(json.dumps(item) + "\n" for item in answers.items())
            found.update(answers)

    sweep([name for name in names if name not in found], report, processes)
    return found


if __name__ == "__main__":
    sys.exit(main())
