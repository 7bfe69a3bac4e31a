"""Exact transport: solvers, lower bounds, and the search that joins them."""
