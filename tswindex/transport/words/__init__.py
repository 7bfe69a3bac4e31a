"""Measures on a vocabulary of vectors: documents and histograms."""
