"""Exact matching of persistence diagrams."""
