"""The network simplex method, for any matrix of costs."""

from .optimum import LEAST_LEFT, MAX_COSTS, check_size, solve_from, solve_rounded, solve_with_plan
from .refinement import ROUNDING, Moves

__all__ = [
    "LEAST_LEFT",
    "MAX_COSTS",
    "ROUNDING",
    "Moves",
    "check_size",
    "solve_from",
    "solve_rounded",
    "solve_with_plan",
]
