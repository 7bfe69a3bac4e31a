"""Exact transport: a metric names its lower bounds and its solver, and one cascade searches with them."""
