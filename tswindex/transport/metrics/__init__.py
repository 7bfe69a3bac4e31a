"""A file for each ground metric: its solver, and its lower bounds from cheap to tight."""
