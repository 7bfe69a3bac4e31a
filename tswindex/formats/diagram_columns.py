"""What the columns of a diagram are called, and how CubicalRipser lays them out."""

import numpy as np

from ..base.diagram_layout import DIMENSIONS

DIMENSION_NAMES = (
    "dimension",
    "dim",
    "homology dimension",
    "homology dim",
    "homology degree",
    "homology",
    "hom dim",
    "degree",
)

CUBICAL_RIPSER_WIDTHS = (9, 11)
"""Its rows are dimension, birth, death, and the voxels of the birth and of the death in 3 or 4 dimensions."""


def is_dimension(values: np.ndarray) -> np.ndarray:
    return (values >= 0) & (values < DIMENSIONS) & (values == values.round())


def is_cubical_ripser(rows: np.ndarray) -> bool:
    """Whether rows of one of the `CUBICAL_RIPSER_WIDTHS` have its dimensions and voxels."""
    return bool(is_dimension(rows[:, 0]).all() and (rows[:, 3:] == rows[:, 3:].round()).all())


def from_cubical_ripser(rows: np.ndarray) -> np.ndarray:
    """Rows of (birth, death, dimension)."""
    return with_infinities(rows[:, [1, 2, 0]].astype(np.float64))


def with_infinities(rows: np.ndarray) -> np.ndarray:
    """The rows with ∞ for the largest double or float, which programs write, to six digits, for "never"."""
    sizes = np.abs(rows)
    never = (sizes >= 1.79769e308) | ((sizes >= 3.40282e38) & (sizes < 3.40283e38))
    return np.where(never, np.copysign(np.inf, rows), rows) if never.any() else rows
