"""What all benchmarks share: data, a cache outside the checkout, timing and tables."""

import gzip
import json
import os
import time
from pathlib import Path

import numpy as np

from . import downloads

CACHE = Path(os.environ.get("TSWINDEX_BENCH_CACHE", Path.home() / ".cache" / "tswindex-benchmarks"))


class Unavailable(Exception):
    """A data set or a peer that this machine lacks."""


def data_file(name):
    """A file of the data folder. Without TSWINDEX_DATA, one that has a public origin is downloaded once."""
    folder = os.environ.get("TSWINDEX_DATA")
    path = Path(folder or CACHE / "data") / name
    if not folder and not path.exists() and name in downloads.FILES:
        try:
            content = downloads.FILES[name]()
        except OSError as error:
            raise Unavailable(f"{name} (its download failed: {error})") from error
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
    if not path.exists():
        raise Unavailable(f"{name} (set TSWINDEX_DATA)")
    return path


def records(name):
    """The id, label and text of each document of a corpus."""
    with gzip.open(data_file(f"documents/{name}.jsonl.gz"), "rt", encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]


def point_sets(name):
    """The diagrams or outlines of a set, and their labels."""
    with np.load(data_file(f"diagrams/{name}.npz")) as arrays:
        return np.split(arrays["points"], arrays["offsets"][1:-1]), arrays["labels"]


def cached(name, compute):
    """The array that `compute` returns, kept between runs."""
    path = CACHE / f"{name}.npy"
    if not path.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        np.save(path, compute())
    return np.load(path)


def held_out(items, count, seed=0):
    """Split `items` into those to store and `count` queries."""
    order = np.random.default_rng(seed).permutation(len(items))
    return [items[i] for i in np.sort(order[count:])], [items[i] for i in order[:count]]


def seconds(function, *args, **options):
    start = time.perf_counter()
    function(*args, **options)
    return time.perf_counter() - start


def mean_seconds(function, inputs, passes=1):
    """The mean time of a call over `inputs`, in the quickest of some passes, after one untimed call."""
    function(inputs[0])
    return min(seconds(lambda: [function(x) for x in inputs]) for _ in range(passes)) / len(inputs)


def duration(value):
    unit, scale = ("s", 1) if value >= 1 else ("ms", 1e3) if value >= 1e-3 else ("µs", 1e6)
    return f"{value * scale:,.0f} {unit}" if value * scale >= 100 else f"{value * scale:.3g} {unit}"


def times(ratio):
    return f"{ratio:,.0f}x" if ratio >= 10 else f"{ratio:.1f}x"


def print_table(title, columns):
    """Print {column: {row: cell}} as Markdown."""
    rows = dict.fromkeys(row for cells in columns.values() for row in cells)
    print(f"\n| {title} | " + " | ".join(columns) + " |\n|" + "---|" * (len(columns) + 1))
    for row in rows:
        print(
            f"| {row} | " + " | ".join(str(cells.get(row, "")) for cells in columns.values()) + " |",
            flush=True,
        )
