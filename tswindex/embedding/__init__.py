"""Measures and trees to subtree-mass rows, between which the ℓ1 distance is TSW."""
