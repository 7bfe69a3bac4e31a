"""The margins by which lower bounds allow for rounding. Each follows from the unit roundoff."""

from typing import Any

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


# Exact solves.

WEIGHT_ERROR = 8 * FLOAT64
"""The share of a weight that may be rounding alone, so that 0.1 + 0.2 fills 0.3. No solver moves that."""

LEAST_COST, LEAST_DISTANCE = 2.0**-800, 2.0**-450
"""A smaller optimum may have lost digits to underflow, in the costs or in the squares of coordinates."""

MAX_ROUNDS = 5000
"""The most times that a solver changes its scale. Each time gains a bit or more, of the 2,098 in float64."""


# Lower bounds on Wasserstein distances.

DUAL_ERROR = 4 * SOLVER_TOLERANCE
"""For a float64 dual value, as a share of its terms, beside 2 u for each term of the sum.

It covers the rounding of the costs and potentials, `WEIGHT_ERROR`, and the tolerance of the solve it spares.
"""

FLOAT32_STEPS = float32_error(16)
"""For a float32 bound with at most 16 roundings between an input and the result, as a share of Σ |terms|."""

SURPLUS_ERROR = 2.0**17 * WEIGHT_ERROR
"""An absolute error, where costs are at most 1 and dual potentials below 2¹⁰.

What is left of a weight once shared mass has cancelled keeps the `WEIGHT_ERROR` of the whole. On both
sides, this covers 64 times that, and any cost that float32 holds only as a subnormal number.
"""

FLOAT32_LEAST, FLOAT32_MOST = 1e-18, 1e18
"""Between these, a number and its square are normal float32 numbers. Bounds take a smaller one as 0."""


def quantile_error(points: Any, axes: int) -> Any:
    """How far a mean over an eighth of a cloud's projected mass may be off, as a share of the largest value.

    Weights sum to 1 within 4 (n + 64) u, which is eight times that of an eighth; doubling covers the sums.
    """
    return 64 * (points + 64) * FLOAT64 * axes
