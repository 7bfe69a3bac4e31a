"""The largest item. Each limit is about ten times what a very long novel takes."""

MAX_CHARACTERS = 32_000_000
"""In a text, or in the part of a file that holds one item of any space. An array may have as many numbers."""

MAX_LINES = 2_000_000
"""In the part of a file that holds one item."""

MAX_WORDS = 200_000
"""Distinct ones, in one document."""
