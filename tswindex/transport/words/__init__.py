"""Measures on a vocabulary of vectors: documents and histograms."""

from .ground import WordGround

__all__ = ["WordGround"]
