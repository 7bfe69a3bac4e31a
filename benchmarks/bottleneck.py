"""The bottleneck distance beside GUDHI's and Hera's, under their norm, the maximum: pairs, and exact search.

The peers are timed at their exact settings, `e=0` and `delta=0`, and at their defaults, which approximate.
Neither has an index, so a search is a loop over the items, whose time is scaled from a sample of pairs.
"""

import warnings
from functools import partial

import numpy as np

import tswindex as tw

from . import diagram_sets, harness

K, QUERIES, SAMPLE = 10, 20, 40
TARGETS = {"mpeg7": "300x", "mnist": "300x", "proteins": "300x", "orbit": "20x"}
PAIRS = {10: 200, 30: 50, 100: 20, 1000: 2, 5000: 1}
"""How many pairs of each size are timed."""

SPACE = tw.Diagrams(norm=np.inf)
OURS = partial(SPACE.wasserstein, order=np.inf)
EXACT = "GUDHI", "Hera"


def peers():
    try:
        import gudhi
        import gudhi.hera
    except ImportError:
        raise harness.Unavailable("GUDHI") from None
    return {
        "GUDHI": partial(gudhi.bottleneck_distance, e=0),
        "Hera": partial(gudhi.hera.bottleneck_distance, delta=0),
        "GUDHI's default": gudhi.bottleneck_distance,
        "Hera's default": gudhi.hera.bottleneck_distance,
    }


def timed(distance, pairs, passes=1):
    """The mean time for one of `pairs`, and their distances."""
    found = []
    taken = min(
        harness.seconds(lambda: found.append([distance(a, b) for a, b in pairs])) for _ in range(passes)
    )
    return taken / len(pairs), np.array(found[0])


def against(ours, pairs, calls=1, passes=1):
    """Cells for so many `calls` of each peer, where we take `ours` seconds. Errors are from our distances."""
    cells, times, true = {"tswindex": harness.duration(ours)}, {}, timed(OURS, pairs)[1]
    for name, peer in peers().items():
        seconds, found = timed(peer, pairs, passes)
        differ, times[name] = found != true, seconds * calls
        error = (abs(found[differ] - true[differ]) / true[differ]).max(initial=0)
        cells[f"{name} (its greatest relative error)"] = f"{harness.duration(times[name])} ({error:.1g})"
    cells["Speed-up over the faster exact one"] = harness.times(min(map(times.get, EXACT)) / ours)
    cells["Over the fastest of all"] = harness.times(min(times.values()) / ours)
    return cells


def noisy_loops(size, rng):
    """The `size` most persistent loops among points scattered about a circle."""
    angles = rng.uniform(0, 2 * np.pi, 2 * size + 20)
    cloud = np.column_stack([np.cos(angles), np.sin(angles)]) + rng.normal(0, 0.3, (len(angles), 2))
    return diagram_sets.most_persistent(diagram_sets.loops(cloud), size)


def uniform(size, rng):
    """Most points are far from the diagonal, which is the hard case."""
    return np.sort(rng.random((size, 2)), axis=1)


def one_pair(draw, size):
    rng = np.random.default_rng(size)
    pairs, passes = [(draw(size, rng), draw(size, rng)) for _ in range(PAIRS[size])], 3 if size < 1000 else 1
    return against(timed(OURS, pairs, 3)[0], pairs, passes=passes) | {"Target": "3x"}


def search(name):
    diagrams = [item[item[:, 0] != item[:, 1]] for item in diagram_sets.load(name)[0]]  # as Hera requires
    stored, queries = harness.held_out(diagrams, QUERIES, seed=200)
    index, rng = tw.Index(SPACE), np.random.default_rng(0)
    index.insert(stored)
    nearest = partial(index.query, k=K, distance="wasserstein", order=np.inf)
    every = np.sort(index.pairwise(None, queries[:2], distance="wasserstein", order=np.inf), axis=0)[:K].T
    for query, distances in zip(queries, every, strict=False):
        np.testing.assert_allclose(nearest(query).distances, distances[distances < np.inf], rtol=1e-11)
    count = SAMPLE if name == "orbit" else 10 * SAMPLE
    pairs = [(queries[at % QUERIES], stored[rng.integers(len(stored))]) for at in range(count)]
    cells = against(harness.mean_seconds(nearest, queries, 3), pairs, calls=len(stored))
    size = f"{len(stored):,}, {np.mean([len(item) for item in stored]):.0f}"
    return {"Items, mean points": size} | cells | {"Target": TARGETS[name]}


def main():
    try:
        peers()
    except harness.Unavailable as missing:
        print(f"Skipped: {missing}")
        return
    warnings.simplefilter("ignore", tw.InfinitePointsWarning)  # of Proteins
    searches = {}
    for name in TARGETS:
        title = diagram_sets.TITLES[name]
        try:
            searches[title] = search(name)
        except harness.Unavailable as missing:
            print(f"Skipped {title}: {missing}")
    harness.print_table(f"The {K} nearest under the bottleneck distance", searches)
    for title, draw in (
        ("One pair: loops of noisy circles", noisy_loops),
        ("One pair: uniform points", uniform),
    ):
        harness.print_table(title, {f"{size:,} points": one_pair(draw, size) for size in PAIRS})


if __name__ == "__main__":
    main()
