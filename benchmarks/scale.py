"""One machine at scale: how an index grows with its items, and the largest against the peers.

    python -m benchmarks.scale [--size 1000000] [--sets short long diagrams]

The items are derived from real sets (see `large_sets`); there are a fifth as many long documents. Each build
streams from a generator to a folder on all cores, in a process of its own. Its time includes generating the
items, and its memory the parents. Queries use one thread and k = 10, on the saved index.
"""

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
import time
from functools import partial
from itertools import cycle
from pathlib import Path

import numpy as np

import tswindex as tw

from . import corpora, harness, large_sets, peers
from .processes import in_new_process, peak_bytes
from .transport_peers import diagram_peers

K, QUERIES, EXACT_QUERIES = 10, 100, 20
PAIRS = 2_000
"""A loop over the items is scaled up from this many pairs."""
DISK = 5_000
"""The free bytes that a run needs for each item of `--size`."""

OPEN = """
import json, sys, time
from tswindex import Index
query, start = json.load(sys.stdin), time.perf_counter()
Index.load(sys.argv[1]).query(query)
print(time.perf_counter() - start)
"""

ITEMS = {
    "short": partial(large_sets.documents, "wordnet"),
    "long": partial(large_sets.documents, "20news"),
    "diagrams": large_sets.diagrams,
}
TITLES = {"short": "Short documents", "long": "Long documents", "diagrams": "Diagrams"}


def queries_of(name):
    return list(ITEMS[name](QUERIES, seed=1))


def build(name, size, path):
    space, items = tw.Diagrams() if name == "diagrams" else corpora.default_space(), ITEMS[name](size)
    tw.Index(space).insert(ITEMS[name](100))  # loads the kernels
    start = time.perf_counter()
    index = tw.Index(space, spill=path)
    index.insert(items)
    index.save(path)
    peak = peak_bytes()
    files = sum(file.stat().st_size for file in path.rglob("*"))
    return {"build": time.perf_counter() - start, "memory": peak, "files": files}


def search(name, path):
    index, queries = tw.Index.load(path), queries_of(name)
    figures = {
        "tsw": harness.mean_seconds(partial(index.query, k=K), queries, passes=2),
        "batch": harness.seconds(index.query_many, queries, k=K, threads=1) / len(queries),
        "exact": harness.mean_seconds(
            partial(index.query, k=K, distance="wasserstein"), queries[:EXACT_QUERIES]
        ),
    }
    start, query = time.perf_counter(), json.dumps(queries[0], default=np.ndarray.tolist)
    printed = subprocess.check_output([sys.executable, "-c", OPEN, path], input=query, text=True)
    return figures | {"open": float(printed), "process": time.perf_counter() - start}


def bags_of(name, size):
    space = corpora.default_space()
    batch = space.read([*ITEMS[name](size), *queries_of(name)], space.empty_domain())
    stored, queries = batch.measures.span(0, size), batch.measures.span(size, size + QUERIES)
    return corpora.Bags(list(batch.domain.unseen), batch.domain.extra, stored, queries)


def quadtree(size):
    return harness.mean_seconds(
        partial(peers.TreeEstimators(bags_of("short", size)).quadtree, k=K), range(20)
    )


def loop(distance, items, queries, size):
    """The seconds for one query against `size` items."""
    pairs = list(zip(cycle(queries[:EXACT_QUERIES]), items))
    return size * harness.mean_seconds(lambda pair: distance(*pair), pairs)


def gensim(size):
    try:
        vectors = peers.keyed_vectors(bags_of("long", PAIRS))
    except ImportError as error:
        raise harness.Unavailable("gensim") from error
    items, queries = (
        [text.split() for text in texts] for texts in (ITEMS["long"](PAIRS), queries_of("long"))
    )
    return loop(vectors.wmdistance, items, queries, size)


def hera_or_gudhi(size):
    distances = diagram_peers(1).values()
    items, queries = list(large_sets.diagrams(PAIRS)), queries_of("diagrams")
    return min(loop(distance, items, queries, size) for distance in distances)


PEERS = {
    "short": ("TSW query against Quadtree", quadtree, "tsw", "30x"),
    "long": ("exact query against gensim, scaled from a sample", gensim, "exact", "3,000x"),
    "diagrams": ("exact query against Hera or GUDHI, scaled from a sample", hera_or_gudhi, "exact", "2,000x"),
}


def megabytes(size):
    return f"{size / 1e6:,.0f} MB"


ROWS = {
    "build": ("Build and save", harness.duration),
    "memory": ("Peak memory of the build", megabytes),
    "files": ("Files", megabytes),
    "open": ("Open and first answer", harness.duration),
    "process": ("The same, from starting Python", harness.duration),
    "tsw": ("TSW query", harness.duration),
    "batch": ("TSW query, in a batch", harness.duration),
    "exact": ("Exact Wasserstein query", harness.duration),
}


def measure(name, size):
    with tempfile.TemporaryDirectory(dir=harness.CACHE) as folder:
        path = Path(folder) / "index"
        return in_new_process(build, name, size, path) | in_new_process(search, name, path)


def growth(name, largest):
    """Print the table of one set, and return the figures of its largest size."""
    sizes = largest // 10, largest
    measure(name, 5_000)  # compiles
    runs = [measure(name, size) for size in sizes]
    columns = {
        f"{size:,}": {label: show(run[key]) for key, (label, show) in ROWS.items()}
        for size, run in zip(sizes, runs, strict=True)
    }
    columns["Growth (target: at most 10x)"] = {
        label: harness.times(runs[1][key] / runs[0][key]) for key, (label, _) in ROWS.items()
    }
    harness.print_table(f"At scale: {TITLES[name].lower()}", columns)
    return runs[-1]


def targets(name, size):
    """Each target of one set: its label, the measured figure and the target."""
    figures, title = growth(name, size), f"{size:,} {TITLES[name].lower()}"
    if name == "short":
        for key, target in {"build": "120 s", "memory": "2,000 MB", "open": "2 s"}.items():
            yield f"Target for {title}: {ROWS[key][0].lower()}", ROWS[key][1](figures[key]), target
    label, peer, key, target = PEERS[name]
    ours, theirs = figures[key], in_new_process(peer, size)
    both = f"{harness.duration(ours)} against {harness.duration(theirs)}"
    yield f"{title}: {label}", f"{harness.times(theirs / ours)} ({both})", target


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--size", type=int, default=1_000_000)
    parser.add_argument("--sets", nargs="+", choices=ITEMS, default=ITEMS)
    options = parser.parse_args()
    harness.CACHE.mkdir(parents=True, exist_ok=True)
    if shutil.disk_usage(harness.CACHE).free < DISK * options.size:
        sys.exit(
            f"{megabytes(DISK * options.size)} must be free in {harness.CACHE}; or give a smaller --size"
        )
    columns = {"Measured": {}, "Target": {}}
    for name in options.sets:
        try:
            for label, *cells in targets(name, options.size // 5 if name == "long" else options.size):
                columns["Measured"][label], columns["Target"][label] = cells
        except harness.Unavailable as missing:
            print(f"skipped: {missing}")
    harness.print_table("At scale: against the peers", columns)


if __name__ == "__main__":
    main()
