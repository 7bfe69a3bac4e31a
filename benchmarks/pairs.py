"""One exact distance, through `space.wasserstein`: clouds against POT, diagrams against GUDHI and Hera."""

from functools import partial

import numpy as np

import tswindex as tw

from . import harness
from .transport_peers import diagram_peers, pot

CLOUD_SIZES = 10, 100, 1_000
DIAGRAM_SIZES = 10, 100, 1_000, 5_000
COMPONENT_SIZES = 30, 1_000


def random_cloud(rng, size, dimension):
    return tw.Measure(rng.normal(size=(size, dimension)), rng.dirichlet(np.ones(size)))


def random_diagram(rng, size):
    births = rng.random(size)
    return np.column_stack([births, births + rng.exponential(0.1, size)])


def random_components(rng, size):
    """A diagram as a Rips filtration gives in dimension 0: all are born at 0."""
    return np.column_stack([np.zeros(size), rng.gamma(2, size=size)])


def timed(function, pairs):
    """The mean seconds for a pair, and the distances. Quick ones are the best of three passes."""
    times, found = [], []
    while not times or (len(times) < 3 and times[-1] < 0.3):
        found.clear()
        times.append(harness.seconds(lambda: found.extend(function(*pair) for pair in pairs)))
    return min(times) / len(pairs), np.array(found)


def compare(columns, row, ours, peers, pairs, target):
    """Add a row to a table. The speed-up is over the quickest peer; the first one is exact."""
    time, distances = timed(ours, pairs)
    results = {name: timed(peer, pairs) for name, peer in peers.items()}
    best, expected = min(time for time, _ in results.values()), next(iter(results.values()))[1]
    cells = {"tswindex": harness.duration(time)}
    cells |= {name: harness.duration(result[0]) for name, result in results.items()}
    cells |= {"Speed-up": harness.times(best / time), "Target": target}
    cells["Largest relative difference"] = f"{abs(distances / expected - 1).max():.0e}"
    for column, cell in cells.items():
        columns.setdefault(column, {})[row] = cell


def clouds(rng):
    columns = {}
    for dimension, order in (2, 1), (2, 2), (384, 1):
        ours, peer = partial(tw.PointClouds().wasserstein, order=order), pot(order)
        for function in ours, peer:
            function(random_cloud(rng, 5, dimension), random_cloud(rng, 5, dimension))
        ours(*(random_cloud(np.random.default_rng(seed), 1000, dimension) for seed in (1, 2)))  # compiles
        for size in CLOUD_SIZES:
            pairs = [[random_cloud(rng, size, dimension) for _ in "ab"] for _ in range(2_000 // size)]
            compare(
                columns, f"{size:,} points in {dimension}-d, order {order}", ours, {"POT": peer}, pairs, "2x"
            )
    harness.print_table("One pair of clouds", columns)


def diagrams(rng):
    columns = {}
    for order in 1, 2:
        ours, peers = partial(tw.Diagrams().wasserstein, order=order), diagram_peers(order)
        for function in ours, *peers.values():
            function(random_diagram(rng, 5), random_diagram(rng, 5))
        ours(*(random_diagram(np.random.default_rng(seed), 1000) for seed in (1, 2)))  # compiles its solver
        for size in DIAGRAM_SIZES:
            pairs = [[random_diagram(rng, size) for _ in "ab"] for _ in range(max(1_000 // size, 1))]
            compare(columns, f"{size:,} points, order {order}", ours, peers, pairs, "5x")
        ours(random_components(rng, 300), random_components(rng, 300))
        for size in COMPONENT_SIZES if order == 1 else ():
            pairs = [[random_components(rng, size) for _ in "ab"] for _ in range(1_000 // size)]
            compare(columns, f"{size:,} points born at 0, order {order}", ours, peers, pairs, "5x")
    harness.print_table("One pair of diagrams", columns)


def main():
    for part in clouds, diagrams:
        try:
            part(np.random.default_rng(0))
        except harness.Unavailable as missing:
            print(f"skipped: {missing}")


if __name__ == "__main__":
    main()
