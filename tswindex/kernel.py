"""The kernel k(μ, ν) = exp(−t · TSW(μ, ν)), from a matrix of distances, and change points under it."""

from numbers import Real

import numpy as np
from numpy.typing import ArrayLike

from .base.checks import positive_number
from .measures import Array

_SAMPLE = 250_000
"""A quantile is taken over at most this many distances."""


def kernel_matrix(distances: ArrayLike, t: float) -> Array:
    """exp(−t · distances), which is 0 where a distance is infinite.

    Under TSW it is positive definite for every t > 0, so one matrix of distances serves them all.

    >>> kernel_matrix([[0, np.inf]], t=2).tolist()
    [[1.0, 0.0]]
    """
    rate = -positive_number("t", t)
    with np.errstate(over="ignore"):
        exponents = _checked_distances(distances) * rate
    return np.exp(exponents, out=exponents)


def quantile_t(distances: ArrayLike, quantile: float = 0.5) -> float:
    """The t for which 1/t is this `quantile` of the training `distances`. The paper tries 0.1, 0.2 and 0.5.

    Zeros and infinities do not count; if there is nothing else, every t gives the same kernel, and it is 1.
    A large matrix is sampled, always at the same entries.

    >>> quantile_t([[0, 4], [4, 0]])
    0.25
    """
    if not isinstance(quantile, Real) or not 0 <= quantile <= 1:
        raise ValueError(f"quantile is {quantile!r}; it must be a number from 0 to 1")
    matrix = _checked_distances(distances)
    sample = matrix
    if matrix.size > _SAMPLE:
        sample = matrix.flat[np.sort(np.random.default_rng(0).integers(matrix.size, size=_SAMPLE))]
    for values in sample, matrix:
        if (informative := values[(values > 0) & (values < np.inf)]).size:
            return 1 / float(np.quantile(informative, quantile))
    return 1.0


def fisher_ratios(kernel: ArrayLike, regularisation: float = 1e-3) -> Array:
    """The kernel Fisher discriminant ratio of each split of a sequence, from its n × n `kernel` matrix.

    Entry k compares the first k items with the rest, so `argmax` is the first item after the likeliest
    change; entry 0 is 0. With δ the difference of the two parts' means in feature space, Σ their pooled
    covariance and γ the `regularisation`, the ratio is k (n − k) / n · ⟨δ, (Σ + γ I)⁻¹ δ⟩.

    Σ is the covariance of the whole sequence less a term of rank one, so one eigendecomposition serves all k.

    >>> levels = np.array([0, 1, 0, 9, 8, 9, 8])
    >>> int(fisher_ratios(kernel_matrix(abs(levels[:, None] - levels), t=0.1)).argmax())
    3
    """
    gamma = positive_number("regularisation", regularisation)
    gram = np.asarray(kernel, np.float64)
    if gram.ndim != 2 or gram.shape[0] != gram.shape[1] or len(gram) < 2:
        raise ValueError(f"the kernel matrix has shape {gram.shape}; it must be n × n, with n >= 2")
    _refuse(~np.isfinite(gram), gram, "kernel", "values must be finite")
    _refuse(~np.isclose(gram, gram.T), gram, "kernel", "the matrix must be symmetric")
    n, means = len(gram), gram.mean(axis=0)
    spectrum, vectors = np.linalg.eigh(gram - means - means[:, None] + means.mean())
    spectrum = spectrum.clip(0)
    splits = (vectors - vectors.mean(axis=0)).cumsum(axis=0)[:-1] ** 2
    damping = 1 / (spectrum + n * gamma)
    return np.append(0.0, splits @ (spectrum * damping) / (gamma * splits @ damping))


def _checked_distances(distances: ArrayLike) -> Array:
    matrix = np.atleast_1d(np.asarray(distances, np.float64))
    if not matrix.min(initial=0) >= 0:
        _refuse(~(matrix >= 0), matrix, "distances", "distances must be >= 0")
    return matrix


def _refuse(faults: Array, matrix: Array, name: str, rule: str) -> None:
    if faults.any():
        entry = np.unravel_index(faults.argmax(), faults.shape)
        raise ValueError(f"{name}[{', '.join(map(str, entry))}] is {matrix[entry]}; {rule}")
