"""The margins by which lower bounds allow for rounding."""

FLOAT32, FLOAT64 = 2.0**-24, 2.0**-53
"""The unit roundoff u: one operation changes its result by at most this share."""
