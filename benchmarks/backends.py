"""Recall of TSW's top 10 against speed, for every back end, on one thread through `Index.query`.

    python -m benchmarks.backends [--size 200000]

The diagrams are derived from MNIST's (see `large_sets`). All the indexes have the same trees. Beside them is
FAISS's own ℓ1 scan of the whole rows, scaled up from at most 200,000 of them. The exact scan and IVF
are then run again on five times as many.
"""

import argparse
import time
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np

import tswindex as tw
from tswindex.backends.flat import library, serially

from . import harness, large_sets

K, QUERIES, RECALL = 10, 200, 0.95
EFFORTS = 0.3, 0.5, 0.65, 1, 2
APPROXIMATE = "faiss-ivf", "faiss-hnsw"
BACKENDS = "dense", "inverted", "faiss-flat", *APPROXIMATE
WHOLE_ROWS = "FAISS IndexFlat on whole rows"
PLOT = Path(__file__).parents[1] / "docs" / "images" / "backends.png"


def built(backend, size):
    index = tw.Index(tw.Diagrams(), backend=backend)
    index.fit(list(large_sets.diagrams(5_000)))
    index.insert(large_sets.diagrams(size))
    return index


def point(index, queries, tenths, **options):
    """The recall, and the seconds for a query. An item that ties with the tenth counts."""
    query = partial(index.query, k=K, **options)
    found = [
        (query(item).distances <= tenth * (1 + 1e-9)).sum()
        for item, tenth in zip(queries, tenths, strict=False)
    ]
    return np.mean(found) / K, harness.mean_seconds(query, queries, passes=2)


def whole_rows(index, size, queries):
    rows, items = index.embed(queries).toarray(), large_sets.diagrams(min(size, 200_000))
    flat = library().IndexFlat(rows.shape[1], library().METRIC_L1)
    while piece := list(islice(items, 10_000)):
        flat.add(index.embed(piece).toarray())
    return harness.mean_seconds(partial(serially, flat.search, k=K), rows[:, None]) * size / flat.ntotal


def plot(curves, size):
    from matplotlib.figure import Figure

    figure = Figure((6.4, 4), layout="constrained")
    axes = figure.subplots()
    for (name, points), marker in zip(curves.items(), "sDv^oo", strict=False):
        recalls, seconds = np.transpose(list(points.values()))
        axes.plot(
            recalls, 1 / seconds, marker + "-" * (len(points) > 1), label=name, zorder=2 + (len(points) == 1)
        )
    axes.axvline(RECALL, color="grey", linestyle=":")
    axes.set(xlabel="Recall of TSW's top 10", ylabel="Queries a second, one thread", yscale="log")
    axes.set_title(f"{size:,} diagrams")
    axes.grid(alpha=0.3)
    axes.legend(loc="lower left")
    PLOT.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(PLOT, dpi=100)


def report(curves, builds, size):
    exact, flat = curves["dense"][None][1], curves[WHOLE_ROWS][None][1]
    columns = {name: {} for name in ("Build", "Recall", "Query", "Against dense", "Against whole rows")}
    for name, points in curves.items():
        for effort, (recall, seconds) in points.items():
            row = name if effort is None else f"{name}, effort {effort}"
            build = harness.duration(builds[name]) if name in builds and effort in (None, 1) else ""
            ratios = harness.times(exact / seconds), harness.times(flat / seconds)
            for cells, cell in zip(
                columns.values(), (build, f"{recall:.3f}", harness.duration(seconds), *ratios), strict=True
            ):
                cells[row] = cell
    harness.print_table(f"Back end, {size:,} diagrams", columns)
    best = {
        name: max(
            (exact / seconds for recall, seconds in curves[name].values() if recall >= RECALL), default=0
        )
        for name in APPROXIMATE
        if name in curves
    }
    measured = {name: harness.times(ratio) for name, ratio in best.items()}
    harness.print_table(
        f"At {RECALL} recall, {size:,} diagrams",
        {"Against dense": measured, "Target": dict.fromkeys(best, "10x")},
    )


def measure(backends, size, queries):
    """Print the tables of `backends`, the first of which is "dense", and return their curves."""
    curves, builds = {}, {}
    for backend in backends:
        built(backend, 100)  # compiles
        start = time.perf_counter()
        index = built(backend, size)
        builds[backend] = time.perf_counter() - start
        if backend == "dense":
            tenths = [hits.distances[-1] for hits in index.query_many(queries, k=K)]
            curves[WHOLE_ROWS] = {None: (1, whole_rows(index, size, queries[:20]))}
        if backend in APPROXIMATE:
            curves[backend] = {effort: point(index, queries, tenths, effort=effort) for effort in EFFORTS}
        else:
            curves[backend] = {None: point(index, queries if backend == "dense" else queries[:30], tenths)}
    report(curves, builds, size)
    return curves


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--size", type=int, default=200_000)
    size = parser.parse_args().size
    try:
        queries = list(large_sets.diagrams(QUERIES, seed=1))
    except harness.Unavailable as missing:
        print(f"skipped: {missing}")
        return
    plot(measure(BACKENDS, size, queries), size)
    measure(("dense", "faiss-ivf"), 5 * size, queries)


if __name__ == "__main__":
    main()
