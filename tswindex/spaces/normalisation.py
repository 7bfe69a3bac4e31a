"""Scaling the weights of an item to sum to 1."""

from ..base.jit import jit
from ..base.l1 import two_sum
from ..measures import Array


@jit(inline=True)
def headroom(largest: float) -> float:
    """A power of two by which to multiply weights up to `largest`, so that their sum cannot overflow."""
    return 2.0**-64 if largest > 1e280 else 1.0


@jit(inline=True)
def normalise(weights: Array, start: int, stop: int, scale: float) -> None:
    """Divide `weights[start:stop]` by their compensated sum. `scale` is their `headroom`.

    Weights that sum to 1 but for rounding stay as they are, so that a stored item reads back unchanged.
    """
    total, error = 0.0, 0.0
    for entry in range(start, stop):
        total, lost = two_sum(total, weights[entry] * scale)
        error += lost
    if abs(total - 1 + error) > 2.0**-51:
        for entry in range(start, stop):
            weights[entry] = weights[entry] * scale / (total + error)
