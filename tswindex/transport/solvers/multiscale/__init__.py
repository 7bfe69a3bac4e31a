"""Exact transport between large clouds, from coarse to fine, without a matrix of costs."""
