"""Batches of queries on two one-thread Dask workers against one, and the bytes that an item takes."""

import math
import sys
import warnings
from functools import partial

import numpy as np

import tswindex as tw
from tswindex.dask import ShardedIndex

from . import corpora, harness, large_sets

WORKER_BYTES = 32e9
"""What the sizing table lets a worker of 64 GB hold."""

SETS = {
    "Short documents": (corpora.default_space, partial(large_sets.documents, "wordnet"), 10**6, 2000, 200),
    "Long documents": (corpora.default_space, partial(large_sets.documents, "20news"), 200_000, 600, 24),
    "Diagrams": (tw.Diagrams, large_sets.diagrams, 10**6, 2000, 200),
}
"""The space, the stream of items, and how many items, TSW queries and exact queries there are."""


def array_bytes(value):
    return sum(map(array_bytes, value)) if isinstance(value, tuple) else getattr(value, "nbytes", 0)


def held_bytes(shard):
    """Arrays, the summaries of exact search, and the tables of ids, beside what all shards repeat."""
    total = sys.getsizeof(shard) + shard.sequence.nbytes
    for segment in (live.segment for live in shard.state.segments):
        total += sum(map(array_bytes, segment.summary.values()))
        total += sum(map(sys.getsizeof, [segment.ids, segment.by_id, *segment.ids, *segment.by_id.values()]))
    return total


def measure(client, space, stream, count, tsw_queries, exact_queries):
    items, queries = list(stream(count)), list(stream(tsw_queries, seed=1))
    empty = tw.Index(space()).fit(items[:10_000])
    one, two = (ShardedIndex(client, empty, shards=shards) for shards in (1, 2))
    for index in one, two:
        index.insert(items, on_empty="skip")
    cells = {"Items": f"{len(two):,}"}
    for title, distance, batch in ("TSW", "tsw", queries), ("Exact", "wasserstein", queries[:exact_queries]):
        first, second = (index.query_many(batch[:20], distance=distance) for index in (one, two))
        if any(
            a.ids != b.ids or not np.allclose(a.distances, b.distances)
            for a, b in zip(first, second, strict=True)
        ):
            raise AssertionError("two shards answer differently from one")
        passes = [
            [harness.seconds(index.query_many, batch, distance=distance) for index in (one, two)]
            for _ in range(2)
        ]
        alone, shared = np.min(passes, axis=0) / len(batch)
        cells[f"{title}, a query of a batch: one worker"] = harness.duration(alone)
        cells[f"{title}, a query of a batch: two workers"] = harness.duration(shared)
        cells[f"{title}, speed-up (target 1.6x)"] = f"{alone / shared:.2f}x"
    cells["TSW, a single query: two workers"] = harness.duration(
        harness.mean_seconds(two.query, queries[:20])
    )
    return cells, sum(two._shards.ask(held_bytes)) / len(two)


def sizing(size):
    cells = {"Bytes an item, measured": f"{size:,.0f}"}
    for millions in 1, 10, 100:
        total = size * millions * 1e6
        cells[f"{millions} million, extrapolated"] = (
            f"{total / 1e9:,.1f} GB, {math.ceil(total / WORKER_BYTES)}"
        )
    return cells


def main():
    try:
        from distributed import Client, LocalCluster
    except ImportError:
        print("Skipped: distributed is not installed")
        return
    warnings.filterwarnings("ignore", "Sending large graph")  # the items are made here
    speeds, sizes = {}, {}
    loopback = {
        "host": "127.0.0.1",
        "dashboard_address": None,
        "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"},
    }
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, silence_logs=50, **loopback) as cluster,
        Client(cluster) as client,
    ):
        for title, settings in SETS.items():
            try:
                speeds[title], size = measure(client, *settings)
                sizes[title] = sizing(size)
            except harness.Unavailable as missing:
                print(f"Skipped {title}: {missing}")
    harness.print_table("Dask, k = 10, items derived from the real sets", speeds)
    harness.print_table("Memory, and workers of 64 GB", sizes)


if __name__ == "__main__":
    main()
