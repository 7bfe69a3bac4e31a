"""The network simplex method, for any matrix of costs."""

from .optimum import MAX_COSTS, check_size, solve, solve_from, solve_plan, solve_with_plan

__all__ = ["MAX_COSTS", "check_size", "solve", "solve_from", "solve_plan", "solve_with_plan"]
