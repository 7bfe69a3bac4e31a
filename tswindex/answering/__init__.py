"""Ranking documents for a question by relaxed tree transport. `formula.py` defines the ranking."""
