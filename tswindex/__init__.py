"""Nearest distributions under tree-sliced and exact Wasserstein distance."""
