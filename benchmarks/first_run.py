"""The wait for a first answer on an empty cache of kernels: python -m benchmarks.first_run [CHECKOUT]

Each time is of a whole process, which imports the package, builds an index and answers one query. Another
checkout is timed beside this one. Its demo gets `--exact`, as in the README of release 0.1.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.first_runs import QUESTION, SPACES

from .harness import duration, print_table, seconds, times

ROOT = Path(__file__).parent.parent


def first_and_second(name, checkout):
    """The seconds of two runs with one new cache."""
    demo = ["-m", "tswindex", "demo", QUESTION, *([] if checkout == ROOT else ["--exact"])]
    command = [sys.executable, *(demo if name == "demo" else [ROOT / "tests" / "first_runs.py", name])]
    with tempfile.TemporaryDirectory() as cache:
        environment = os.environ | {"NUMBA_CACHE_DIR": cache, "PYTHONPATH": str(checkout)}
        environment.pop("OMP_NUM_THREADS", None)  # a user has all cores
        options = {"cwd": checkout, "env": environment, "check": True, "capture_output": True}
        return [seconds(subprocess.run, command, **options) for _ in range(2)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("other", nargs="?", type=Path, metavar="CHECKOUT")
    parser.add_argument("--runs", nargs="+", choices=[*SPACES, "demo"], default=[*SPACES, "demo"])
    options, columns = parser.parse_args(), {}
    for name in options.runs:
        first, second = first_and_second(name, ROOT)
        cells = {"First run": duration(first), "Second run": duration(second)}
        if options.other:
            theirs = first_and_second(name, options.other.resolve())
            cells["The other checkout, first / second"] = " / ".join(map(duration, theirs))
            cells["Speed-up of the first (target 2x, and 3x for the demo)"] = times(theirs[0] / first)
        for column, cell in cells.items():
            columns.setdefault(column, {})[name] = cell
    print_table("To the first answer", columns)


if __name__ == "__main__":
    main()
