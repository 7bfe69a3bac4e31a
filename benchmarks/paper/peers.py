"""GUDHI's kernels, as matrices d for which the kernel is exp(−t · d).

The matrices take minutes, so they are cached. Their times never are: each run measures a sample again.
"""

from functools import partial

import numpy as np
from scipy.spatial.distance import pdist

from .. import harness

NAMES = ("sliced", "scale-space", "weighted-Gaussian", "Fisher")
BANDWIDTHS = (0.1, 0.3, 1, 3, 10)
"""Multiples of the median distance between two points, for cross-validation to choose among."""


def matrices(name, set_name, diagrams):
    """The matrix for each bandwidth; the sliced kernel has none."""
    key, scale = f"gudhi-{name}-{set_name}-{len(diagrams)}-{sum(map(len, diagrams))}", _scale(diagrams)
    return [
        harness.cached(f"{key}-{width}", partial(matrix, name, diagrams, width * scale))
        for width in ([1] if name == "sliced" else BANDWIDTHS)
    ]


def seconds(name, diagrams, sample):
    """The time of one matrix, scaled from that of an evenly spaced `sample` of the diagrams.

    GUDHI's threads share the GIL, so this takes the quicker of one thread and all of them.
    """
    chosen, width = [diagrams[i * len(diagrams) // sample] for i in range(sample)], _scale(diagrams)
    matrix(name, chosen[:2], width)
    taken = min(harness.seconds(matrix, name, chosen, width, jobs) for jobs in (None, -1))
    own = -1 if name in ("sliced", "Fisher") else 1  # only kernels compare a diagram with itself
    return taken * len(diagrams) * (len(diagrams) + own) / (sample * (sample + own))


def _scale(diagrams):
    return np.median(pdist(np.random.default_rng(0).choice(np.concatenate(diagrams), 500)))


def matrix(name, diagrams, bandwidth=None, jobs=None):
    try:
        from gudhi.representations.kernel_methods import pairwise_persistence_diagram_kernels as kernels
        from gudhi.representations.metrics import pairwise_persistence_diagram_distances as distances
    except ImportError as error:
        raise harness.Unavailable("gudhi") from error
    if name == "sliced":
        return distances(diagrams, metric="sliced_wasserstein", num_directions=10, n_jobs=jobs)
    options = {"bandwidth": bandwidth, "n_jobs": jobs}
    if name == "Fisher":
        return distances(diagrams, metric="persistence_fisher", **options)
    if name == "scale-space":
        gram = kernels(diagrams, kernel="persistence_scale_space", **options)
    else:
        typical = np.median(np.diff(np.concatenate(diagrams)))
        options["weight"] = lambda point: np.arctan((point[1] - point[0]) / typical)
        gram = kernels(diagrams, kernel="persistence_weighted_gaussian", **options)
    return (gram.diagonal() + gram.diagonal()[:, None] - 2 * gram).clip(0)
