"""The margins by which lower bounds allow for rounding. Each follows from the unit roundoff."""

FLOAT32, FLOAT64 = 2.0**-24, 2.0**-53
"""The unit roundoff u: one operation changes its result by at most this share."""


def float32_error(roundings: int) -> float:
    """γ_n = n u / (1 − n u): the most that n float32 `roundings` change a sum, as a share of Σ |terms|.

    Higham, Accuracy and Stability of Numerical Algorithms (2002), Lemma 3.1 and section 4.2.
    """
    return roundings * FLOAT32 / (1 - roundings * FLOAT32)


# Comparing a bound with the k-th distance.

TIE = 2.0**12 * FLOAT64
"""Distances are ranked to 41 bits, so that the order of a sum breaks no tie. That moves one by this share."""

SOLVER_TOLERANCE = 2.0**-35
"""The share by which the distance from a finished exact solve may differ from the true one."""

SLACK = 1 + SOLVER_TOLERANCE + 2 * TIE
"""An item is ruled out only if its lower bound exceeds the k-th distance times this.

It would be ranked by at least bound · (1 − SOLVER_TOLERANCE) · (1 − TIE), which is then above the k-th too.
"""


# ℓ1 distances between rows.

SAME_MASS = 16 * FLOAT64
"""The share by which two values of a column may differ, and yet stand for one mass.

Each is a compensated sum of normalised weights, times an edge's length: at most eight roundings.
"""

CANCELLED = FLOAT64 / (2 * TIE)
"""Below this share of the norms of two rows, one rounding of those outweighs the last ranked bit of their
distance. Such a distance is summed again, with care.
"""

SKETCH_ERROR = 2 * FLOAT32
"""The ℓ1 error of a float32 sketch, as a share of the norm of the row that it sums.

One u is for storing each bucket. The other covers its float64 sum of under 2²⁸ terms, and `SAME_MASS`.
"""

FLOAT32_FORMULA = float32_error(8)
"""For a formula of at most eight float32 roundings, conversions included, as a share of Σ |terms|."""
