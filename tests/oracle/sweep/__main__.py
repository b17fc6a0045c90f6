"""Run the sweep on the installed TensorRT, and list what differs from the recording."""

import argparse
import collections
import json
import re
import sys
import threading
from pathlib import Path

from tests.oracle.sweep import CASES, answers_of, comparing
from tests.oracle.sweep.workers import sweep
from trtcompat.testing import simulate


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
    references = _references(names)
    wanted = [name for answers in references.values() for name in answers]
    found, is_wrong = _answers(wanted, options.log, options.processes), False
    for source, answers in references.items():
        tally = collections.Counter()
        for name, expected in answers.items():
            word, why = comparing.verdict(name, found[name], expected)
            tally[word] += 1
            if word != "same":
                print(f"{word}: {name}: {why[:300]}")
        print(f"Against {source}:", ", ".join(f"{n} {word}" for word, n in tally.most_common()))
        is_wrong = is_wrong or "wrong" in tally
    return int(is_wrong)


def _references(names):
    """The answers that have outputs. The simulator gives those that were never recorded."""
    recorded = {
        name: comparing.recording()[name] for name in names if name in comparing.recording()
    }
    with simulate("8.5") as trt:
        simulated = answers_of(trt, [name for name in names if name not in recorded])
    return {
        source: {name: answer for name, answer in answers.items() if "outputs" in answer}
        for source, answers in [("TensorRT 8.5.3", recorded), ("the simulator", simulated)]
    }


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
