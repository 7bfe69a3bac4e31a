"""TSW on persistence diagrams: recall, the paper's Figure 4, and a query beside other estimators and FAISS.

The true neighbours are at order 1 with the Euclidean norm. They come from the exact search, and a sample of
their distances is checked against GUDHI's. An item that ties with a true neighbour counts as one.
An exact query on Orbit takes seconds, so it has few, and no estimators.
"""

from collections import defaultdict
from pathlib import Path

import numpy as np

import tswindex as tw

from . import diagram_sets, harness, large_sets
from .diagram_sets import TITLES
from .peers import DiagramEstimators
from .transport_peers import diagram_peers

K, CANDIDATES, ESTIMATED = 10, 100, 30
SETS = {  # the queries of a split, the splits, the target recall
    "mpeg7": (140, 5, 0.75),
    "mnist": (500, 1, 0.75),
    "shrec14": (30, 5, 0.75),
    "proteins": (111, 3, 0.75),
    "orbit": (30, 1, 0.65),
    "orbit100": (100, 1, 0.65),
}
FIGURE_4 = {"mpeg7": 5, "orbit": 10}
TREES = {"chains (the default)": None, "the paper's partition trees": tw.PartitionTrees(slices=12, depth=6)}
LARGE = 100_000
PLOT = Path(__file__).parents[1] / "docs" / "images" / "diagram-ranks.png"


def built(items, trees=None):
    index = tw.Index(tw.Diagrams(), trees=trees)
    index.insert(items)
    return index


def true_ranks(index, queries):
    """For each query and item, 1 + how many items are nearer; `K` + 1 if that is more."""
    ranks = np.full((len(queries), len(index)), K + 1, np.int8)
    for row, query in zip(ranks, queries, strict=True):
        hits = index.query(query, K + 1, distance="wasserstein")
        if len(hits) == K + 1 and hits.distances[-1] <= hits.distances[K - 1] * (1 + 1e-9):
            hits = index.query_radius(query, hits.distances[-1] * (1 + 1e-9), distance="wasserstein")
        row[hits.ids] = np.minimum(hits.distances.searchsorted(hits.distances * (1 - 1e-9)), K) + 1
    return ranks


def gudhi_error(index, queries):
    """The greatest relative difference from GUDHI, over the nearest item of a few queries."""
    try:
        exact = diagram_peers(1)["GUDHI"]
    except harness.Unavailable:
        return "skipped: no gudhi"
    errors = [
        abs(exact(query, index[id]) - distance) / (distance or 1)
        for query in queries[:3]
        for hits in [index.query(query, 1, distance="wasserstein", candidates=K)]
        for id, distance in zip(hits.ids, hits.distances, strict=True)
    ]
    return f"{max(errors):.0e}"


def scores(index, queries, ranks):
    """For each query with a neighbour: recall among K, among `CANDIDATES`, and the rank of TSW's nearest."""
    for hits, row in zip(index.query_many(queries, CANDIDATES), ranks, strict=True):
        if wanted := min(K, np.count_nonzero(row <= K)):
            true = row[hits.ids] <= K
            yield true[:K].sum() / wanted, min(true.sum() / wanted, 1), row[hits.ids[0]]


def estimators(index, stored, queries, ranks):
    """Recall and time beside Chen and Wang's, on the first `ESTIMATED` queries."""
    try:
        peer = DiagramEstimators(stored, queries[:ESTIMATED])
    except harness.Unavailable as missing:
        print(f"Skipped: {missing}")
        return {}
    methods = {
        "TSW": lambda query, k: index.query(queries[query], k).ids,
        "exact search": lambda query, k: index.query(queries[query], k, distance="wasserstein").ids,
        "their embedding": peer.embedding,
        "their Flowtree": peer.flowtree,
    }
    recalls, times, numbers = {}, {}, range(len(queries[:ESTIMATED]))
    for name, method in methods.items():
        found = {}
        times[name] = harness.mean_seconds(lambda q, f=found, m=method: f.update({q: m(q, K)}), numbers)
        recalls[f"Recall: {name}"] = f"{np.mean([ranks[q, ids] <= K for q, ids in found.items()]):.3f}"
    return recalls | {
        f"Query: {name}": harness.duration(taken)
        + f" ({harness.times(taken / times['TSW'])})" * (name != "TSW")
        for name, taken in times.items()
    }


def quality(name):
    """A column of the table, one of `estimators`, and by kind of trees the true ranks of TSW's nearest."""
    count, splits, target = SETS[name]
    diagrams, found = diagram_sets.load(name)[0], defaultdict(list)
    for split in range(splits):
        stored, queries = harness.held_out(diagrams, count, seed=100 + split)
        index = built(stored)
        ranks = harness.cached(
            f"diagram-ranks-{name}-{count}-{split}", lambda i=index, q=queries: true_ranks(i, q)
        )
        for label, trees in TREES.items():
            found[label] += scores(built(stored, trees) if trees else index, queries, ranks)
    cells = {
        "Items, mean points": f"{len(stored):,}, {np.mean([len(item) for item in stored]):.0f}",
        "Queries": count * splits,
        "Relative difference from GUDHI's distance": gudhi_error(index, queries),
        "Target: recall among 10 / 100": f"{target} / 0.99",
    }
    for label, rows in found.items():
        cells[f"Recall, {label}"] = "{:.3f} / {:.3f}".format(*np.mean(rows, axis=0))
    return (
        cells,
        {} if name == "orbit" else estimators(index, stored, queries, ranks),
        {label: np.array(rows)[:, 2] for label, rows in found.items()},
    )


def speed(stored, queries):
    """Our whole query, from the diagram to the ids, against FAISS's search for a row that is ready."""
    import faiss

    faiss.omp_set_num_threads(1)
    index = built(stored)
    flat = faiss.IndexFlat(index.embed(queries[:1]).shape[1], faiss.METRIC_L1)
    for start in range(0, len(stored), 5000):
        flat.add(index.embed(stored[start : start + 5000]).toarray().astype(np.float32))
    rows = index.embed(queries).toarray().astype(np.float32)
    ours = np.array([hits.distances for hits in index.query_many(queries, K)])
    same = np.isclose(ours, flat.search(rows, K)[0], rtol=1e-4, atol=1e-6 * ours.max()).all(axis=1)
    single = harness.mean_seconds(index.query, queries, 3)
    peer = harness.mean_seconds(lambda row: flat.search(row, K), rows[:, None], 3)
    batch = harness.mean_seconds(lambda batch: index.query_many(batch, threads=1), [queries], 3)
    peer_batch = harness.mean_seconds(lambda batch: flat.search(batch, K), [rows], 2)
    return {
        "Rows": f"{flat.ntotal:,} × {flat.d}",
        "Queries with the same distances": f"{same.sum()} of {len(same)}",
        "tswindex, with reading and embedding": harness.duration(single),
        "FAISS IndexFlat ℓ1, without": harness.duration(peer),
        "Speed-up (target 3x)": harness.times(peer / single),
        "In one batch: tswindex": harness.duration(batch / len(queries)),
        "In one batch: FAISS": harness.duration(peer_batch / len(queries)),
        "In one batch: speed-up": harness.times(peer_batch / batch),
    }


def plot(ranks):
    try:
        from matplotlib.figure import Figure
    except ImportError:
        print("\nSkipped the plot: matplotlib")
        return
    figure, steps = Figure(figsize=(8, 3.2), layout="constrained"), np.arange(1, K + 1)
    for axes, (name, by_trees) in zip(
        figure.subplots(1, len(ranks), squeeze=False)[0], ranks.items(), strict=True
    ):
        for label, found in by_trees.items():
            axes.plot(steps, (found[:, None] <= steps).mean(axis=0), ".-", label=label)
        axes.set(title=TITLES[name], xlabel="true rank of TSW's nearest neighbour", ylim=(0, 1.03))
        axes.set(xticks=steps, ylabel="share of queries within that rank")
    figure.axes[0].legend(loc="lower right", frameon=False)
    PLOT.parent.mkdir(exist_ok=True)
    figure.savefig(PLOT, dpi=90)


def main():
    recalls, estimates, ranks, speeds = {}, {}, {}, {}
    for name, title in TITLES.items():
        try:
            recalls[title], estimates[title], by_trees = quality(name)
        except harness.Unavailable as missing:
            print(f"Skipped {title}: {missing}")
            continue
        if name in FIGURE_4:
            ranks[name] = by_trees
        if name in ("mpeg7", "mnist", "orbit"):
            speeds[title] = speed(*harness.held_out(diagram_sets.load(name)[0], 100))
    if "MNIST" in speeds:
        speeds["Derived from MNIST"] = speed(
            list(large_sets.diagrams(LARGE)), list(large_sets.diagrams(30, seed=1))
        )
    harness.print_table("TSW's recall of the true 10 nearest", recalls)
    if estimates := {title: cells for title, cells in estimates.items() if cells}:
        harness.print_table("Beside Chen and Wang's estimators", estimates)
    shares = {
        f"{TITLES[name]}, top {FIGURE_4[name]}": {"Target": "95%"}
        | {label.capitalize(): f"{np.mean(found <= FIGURE_4[name]):.1%}" for label, found in by_trees.items()}
        for name, by_trees in ranks.items()
    }
    harness.print_table("TSW's nearest neighbour is among the true", shares)
    harness.print_table("A TSW query, one thread", speeds)
    if len(ranks) == len(FIGURE_4):
        plot(ranks)


if __name__ == "__main__":
    main()
