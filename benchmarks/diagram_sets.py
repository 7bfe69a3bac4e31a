"""The sets of persistence diagrams that the benchmarks use."""

import numpy as np

from . import harness

TITLES = {
    "mpeg7": "MPEG-7",
    "mnist": "MNIST",
    "shrec14": "SHREC14",
    "proteins": "Proteins",
    "orbit": "Orbit",
    "orbit100": "Orbit, 100 points",
}
ORBIT_RATES = (2.5, 3.5, 4.0, 4.1, 4.3)


def load(name):
    """The diagrams and labels of mpeg7, mnist, proteins, shrec14, orbit or orbit100.

    orbit100 is Orbit with each diagram cut to its 100 most persistent points.
    """
    if name == "orbit":
        return orbit()
    if name == "orbit100":
        diagrams, labels = orbit()
        return [most_persistent(diagram, 100) for diagram in diagrams], labels
    return harness.point_sets(name)


def most_persistent(diagram, count):
    return diagram[np.argsort(diagram[:, 0] - diagram[:, 1], kind="stable")[:count]]


def orbit(orbits=1000, points=1000):
    """The diagrams of `orbits` orbits at each rate, and the number of each one's rate."""
    labels = np.arange(len(ORBIT_RATES)).repeat(orbits)

    def compute():
        diagrams = [loops(cloud) for cloud in twist_orbits(np.take(ORBIT_RATES, labels), points)]
        owners = np.arange(len(diagrams)).repeat([len(diagram) for diagram in diagrams])
        return np.column_stack([np.concatenate(diagrams), owners])

    rows = harness.cached(f"orbit-{orbits}-{points}", compute)
    return np.split(rows[:, :2].copy(), rows[:, 2].searchsorted(np.arange(1, len(labels)))), labels


def twist_orbits(rates, points, seed=0):
    """For each rate r, an orbit of x += r y (1 − y), y += r x (1 − x), modulo 1, from a random start."""
    x, y = np.random.default_rng(seed).random((2, len(rates)))
    clouds = np.empty((len(rates), points, 2))
    for step in range(points):
        clouds[:, step, 0], clouds[:, step, 1] = x, y
        x = (x + rates * y * (1 - y)) % 1
        y = (y + rates * x * (1 - x)) % 1
    return clouds


def loops(cloud):
    """The H1 diagram of the alpha complex of `cloud`, in radii rather than their squares."""
    try:
        import gudhi
    except ImportError as error:
        raise harness.Unavailable("gudhi") from error
    simplices = gudhi.AlphaComplex(points=cloud).create_simplex_tree()
    simplices.compute_persistence()
    return np.sqrt(simplices.persistence_intervals_in_dimension(1)).reshape(-1, 2)
