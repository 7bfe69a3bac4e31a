"""What a whole `tswindex` process costs: starting, a query and adding one item."""

import subprocess
import sys
import tempfile
from pathlib import Path

from .harness import Unavailable, data_file, duration, print_table, seconds

COMMAND = [sys.executable, "-m", "tswindex"]
QUERY = "the shuttle launch was delayed by bad weather"
ONE_CACHED_FUNCTION = """
import numba
import numpy as np

@numba.njit(cache=True)
def total(values):
    result = 0.0
    for value in values:
        result += value
    return result

total(np.ones(3))
"""


def run(command, **options):
    return subprocess.run(command, check=True, capture_output=True, text=True, **options)


def quickest(*commands, passes=5):
    """The least time of each command, run in turns after one untimed pass."""
    timings = [[seconds(run, command) for command in commands] for _ in range(passes + 1)]
    return [min(column) for column in zip(*timings[1:], strict=True)]


def starting():
    imports = [
        [sys.executable, "-c", f"import {names}"] for names in ("numpy, scipy.sparse, numba", "tswindex")
    ]
    peer, package, usage = quickest(*imports, [*COMMAND, "--help"])
    target = f"Importing numpy, scipy.sparse and numba: {duration(peer)}"
    return {"`import tswindex`": (target, duration(package)), "`tswindex --help`": (target, duration(usage))}


def querying(index, folder):
    (folder / "peer.py").write_text(ONE_CACHED_FUNCTION)
    query = [*COMMAND, "query", index, QUERY]
    peer, sliced, exact = quickest([sys.executable, folder / "peer.py"], query, [*query, "--exact"])
    target = f"Within 2x of calling one cached numba function; it is {sliced / peer:.2f}x"
    return {
        "`tswindex query` on 20 Newsgroups, after those adds": (target, duration(sliced)),
        "The same with `--exact`": ("", duration(exact)),
        "For comparison, calling one cached numba function": ("", duration(peer)),
    }


def adding(index):
    def files():
        return {(file, file.stat().st_mtime_ns): file.stat().st_size for file in index.iterdir()}

    written = []
    for number in range(10):
        before = files()
        run([*COMMAND, "add", index, "-"], input=f"{QUERY}, said newword{'x' * number}")
        written.append(sum(size for file, size in files().items() if file not in before))
    measured = (
        f"{sum(written) / len(written) / 1e3:,.0f} KB on average and {max(written) / 1e3:,.0f} KB at most "
        f"in 10 adds, to an index of {sum(before.values()) / 1e6:,.0f} MB"
    )
    return {"`tswindex add` of one item with a new word": ("Writes in proportion to the change", measured)}


def main():
    with tempfile.TemporaryDirectory() as name:
        folder, index = Path(name), Path(name, "index")
        rows = starting()
        try:
            run([*COMMAND, "build", index, data_file("documents/20news.jsonl.gz")])
            rows |= adding(index) | querying(index, folder)
        except Unavailable as missing:
            print(f"Skipped: {missing}")
    columns = {
        name: {row: cells[i] for row, cells in rows.items()} for i, name in enumerate(["Target", "Measured"])
    }
    print_table("Whole processes", columns)


if __name__ == "__main__":
    main()
