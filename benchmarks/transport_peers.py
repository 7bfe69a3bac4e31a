"""Other libraries' exact distances, each as a function of two items."""

from functools import partial

from . import harness


def pot(order):
    """`ot.emd2` on the cost matrix of two `Measure`s whose weights sum to 1."""
    try:
        import ot
    except ImportError:
        raise harness.Unavailable("POT") from None

    def distance(a, b):
        costs = ot.dist(a.points, b.points, {1: "euclidean", 2: "sqeuclidean"}[order])
        return ot.emd2(a.weights, b.weights, costs, numItermax=10**9) ** (1 / order)

    return distance


def diagram_peers(order):
    """GUDHI's exact distance and Hera's approximate one, under the Euclidean norm."""
    try:
        from gudhi import hera, wasserstein
    except ImportError:
        raise harness.Unavailable("GUDHI") from None
    modules = {"GUDHI": wasserstein, "Hera": hera}
    return {
        name: partial(module.wasserstein_distance, order=order, internal_p=2)
        for name, module in modules.items()
    }
