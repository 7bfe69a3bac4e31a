"""Exact search among diagrams and among point clouds, against a loop over the peers' exact distances.

One thread, k = 10, default settings. A peer's loop is scaled from a sample of random (query, item) pairs.
"""

import itertools
import time
import warnings
from functools import partial

import numpy as np

import tswindex as tw

from . import corpora, diagram_sets, harness
from .transport_peers import diagram_peers, pot

K = 10
DIAGRAM_SETS = {  # queries, and the target
    "mpeg7": (100, "500x"),
    "mnist": (100, "500x"),
    "proteins": (100, "500x"),
    "shrec14": (30, ""),
    "orbit100": (30, "20x"),
    "orbit": (3, "20x"),
}
PEER_SECONDS = 1.5


def outlines():
    """The MPEG-7 outlines, at 100 points each."""
    return [tw.Measure(points[::2], np.full(100, 0.01)) for points in harness.point_sets("mpeg7_contours")[0]]


def passages():
    """2,000 abstracts as clouds of 384-d word vectors, shifted by context and noise so that none repeats."""
    bags, rng, clouds = corpora.Corpus("classic").bags, np.random.default_rng(0), []
    for item in rng.choice(len(bags.stored), 2_000, replace=False):
        rows, weights = corpora.bag(bags.stored, item)
        vectors = bags.vectors[rows]
        clouds.append(
            tw.Measure(vectors + weights @ vectors / 2 + rng.normal(0, 0.01, vectors.shape), weights)
        )
    return clouds


def loop_seconds(peer, items, queries):
    rng = np.random.default_rng(0)
    peer(queries[0], items[0])
    start = time.perf_counter()
    for count in itertools.count(1):
        peer(queries[count % len(queries)], items[rng.integers(len(items))])
        if (spent := time.perf_counter() - start) > PEER_SECONDS:
            return spent / count * len(items)


def measure(columns, name, space, items, count, peers, target):
    """Add a row for each order. `peers` gives the distance functions of an order, by name."""
    items, queries = harness.held_out(items, count)
    index = tw.Index(space)
    index.insert(items)
    index.query(items[0], k=1, distance="wasserstein")
    index.query(queries[0], k=K, distance="wasserstein", candidates=K + 1)
    for order in 1, 2:
        search, found = partial(index.query, k=K, distance="wasserstein", order=order), []
        ours = harness.seconds(found.extend, map(search, queries)) / count
        loops = {label: loop_seconds(peer, items, queries) for label, peer in peers(order).items()}
        oracle = next(iter(peers(order).values()))
        errors = [
            abs(oracle(query, items[hits.ids[-1]]) - hits.distances[-1])
            for query, hits in zip(queries[:10], found, strict=False)
            if len(hits)
        ]
        cells = {"Items": f"{len(items):,}", "tswindex": harness.duration(ours)}
        cells |= {label: harness.duration(loop) for label, loop in loops.items()}
        cells |= {"Speed-up": harness.times(min(loops.values()) / ours), "Target": target}
        cells["Solves"] = f"{np.mean([h.stages['stopped early'] + h.stages['solved'] for h in found]):,.0f}"
        cells[f"Largest difference from {next(iter(loops))}"] = f"{max(errors):.0e}"
        for column, cell in cells.items():
            columns.setdefault(column, {})[f"{name}, order {order}"] = cell


def main():
    warnings.filterwarnings("ignore", "Cardinality of essential parts differs")
    diagrams, clouds = {}, {}
    for name, (count, target) in DIAGRAM_SETS.items():
        try:
            title, items = diagram_sets.TITLES[name], diagram_sets.load(name)[0]
            measure(diagrams, title, tw.Diagrams(), items, count, diagram_peers, target)
        except harness.Unavailable as missing:
            print(f"skipped {name}: {missing}")
    harness.print_table("Exact diagram search", diagrams)
    for name, load in {"MPEG-7 outlines, 2-d": outlines, "Word vectors, 384-d": passages}.items():
        try:
            measure(clouds, name, tw.PointClouds(), load(), 30, lambda order: {"POT": pot(order)}, "50x")
        except harness.Unavailable as missing:
            print(f"skipped {name}: {missing}")
    harness.print_table("Exact point-cloud search", clouds)


if __name__ == "__main__":
    main()
