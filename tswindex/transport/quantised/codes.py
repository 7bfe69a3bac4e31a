"""Vectors as 8-bit codes, each with a bound on its error.

A vector x is first moved and scaled to x' = (x − centre) / radius. Its code c and step s stand for
x̂ = s·c, and its error is at least |x' − x̂|. So |x' − y'| ≥ |x̂ − ŷ| − error(x) − error(y), where
|x̂ − ŷ|² = |x̂|² + |ŷ|² − 2 s_x s_y c_x·c_y needs only an integer product. `FLOAT32_STEPS` is taken off each
square, and added to each error, for the rounding in that formula.
"""

import mmap
from typing import Any, NamedTuple

import numpy as np

from ...base import simd
from ...base.jit import jit
from ...base.rounding import FLOAT32_STEPS
from ...measures import Array

STEP, SQUARE, ERROR = range(3)
"""The columns of `Codes.terms`: s, |x̂|², and the error, which is 0 until the row is encoded."""

OFFSET = 128
"""This is added to each coordinate of a code, so that it has no sign."""

RUN = 32
"""The products of so many coordinates are summed by `simd.dot4` before they are widened."""


class Limits(NamedTuple):
    """The largest codes."""

    coordinate: float
    half_run: float
    """The norm of the coordinates that share a short sum, before rounding adds up to 2."""


STORED, ASKED = Limits(127.0, np.inf), Limits(127.0, np.inf)
if simd.has_short_sums():  # by Cauchy and Schwarz, no short sum passes 255 · 128 < 2¹⁵
    STORED, ASKED = Limits(127.0, 253.0), Limits(64.0, 126.0)

_SPAN = 1e12
"""A vector this many radii from the centre has code 0 and an infinite error."""

_SAMPLE = 128


class Codes(NamedTuple):
    """Room for the codes of a vocabulary. A row is written when it is first needed.

    Threads share it without a lock: all write the same values, and a row's error comes last.
    """

    values: Array
    """(rows, d) uint8, with d padded to a multiple of 4."""
    terms: Array
    """(rows, 3) float32."""
    centre: Array
    radius: float


def codes_for(vectors: Array, shared: dict[str, Any]) -> Codes:
    """The codes kept in `shared`, replaced by an empty and larger set when `vectors` outgrows them."""
    codes: Codes | None = shared.get("codes")
    if codes is None or len(codes.terms) < len(vectors):
        sample = vectors[:: -(-len(vectors) // _SAMPLE)].astype(np.float64)
        centre = np.median(sample, axis=0)
        radius = float(np.median(np.hypot.reduce(sample - centre, axis=1, initial=0)))
        radius = radius if radius > 1e-290 else 1.0  # so that its inverse is finite
        rows, depth = len(vectors) * 3 // 2, len(centre) + -len(centre) % 4
        values, terms = blank(rows, depth, np.uint8), blank(rows, 3, np.float32)
        codes = shared["codes"] = Codes(values, terms, centre, radius)
    return codes


def blank(rows: int, columns: int, dtype: type) -> Array:
    """Zeros that take memory a small page at a time, where numpy's would clear 2 MB for each word touched."""
    memory = mmap.mmap(-1, rows * columns * np.dtype(dtype).itemsize, access=mmap.ACCESS_COPY)
    return np.ndarray((rows, columns), dtype, memory)


@jit(allocates=False, reassociate=True)
def _quantise(vector: Array, centre: Array, scale: float, code: Array) -> tuple[float, float]:
    """Write the code c nearest to z = scale · (vector − centre). Gives |c|² and |z − c|²."""
    square = loss = 0.0
    for axis in range(len(centre)):
        exact = (vector[axis] - centre[axis]) * scale
        level = np.rint(exact)
        code[axis] = np.int32(level) + OFFSET
        square += level * level
        loss += (exact - level) * (exact - level)
    return square, loss


@jit(allocates=False, reassociate=True)
def _longest_half_run(vector: Array, centre: Array, scale: float) -> float:
    """Of scale · (vector − centre). A short sum takes every other pair of the coordinates of a run."""
    longest = 0.0
    for first in range(0, len(centre), RUN):
        own, middle, low, high = vector[first : first + RUN], centre[first : first + RUN], 0.0, 0.0
        for axis in range(len(own)):
            square = ((own[axis] - middle[axis]) * scale) ** 2
            low += 0.0 if axis & 2 else square
            high += square if axis & 2 else 0.0
        longest = max(longest, low, high)
    return np.sqrt(longest)


@jit(allocates=False)
def encode(vectors: Array, words: Array, codes: Codes, limits: Limits) -> None:
    """Write the codes and terms of those `words` that have none."""
    centre, scale = codes.centre, 1 / codes.radius
    levels = min(limits.coordinate, np.floor(np.sqrt(2.0**30 / len(centre))))  # a product fits int32
    for word in words:
        terms = codes.terms[np.uint32(word)]
        if terms[ERROR] == 0:
            vector, bits, error = vectors[word], np.int32(0), np.inf
            for axis in range(len(centre)):  # a maximum vectorises only for integers
                bits = max(bits, np.float32(abs(vector[axis] - centre[axis]) * scale).view(np.int32))
            largest = float(np.int32(bits).view(np.float32))
            if largest < _SPAN:
                step = max(largest, 1 / _SPAN) / levels
                if limits.half_run < np.inf:
                    step = max(step, _longest_half_run(vector, centre, scale) / limits.half_run)
                step = np.float64(np.float32(step))
                square, loss = _quantise(vector, centre, scale / step, codes.values[word])
                terms[STEP], terms[SQUARE] = step, square * step * step * (1 - FLOAT32_STEPS)
                error = step * (np.sqrt(loss) + (1 + np.sqrt(square)) * FLOAT32_STEPS)
            simd.fence()
            terms[ERROR] = error
    simd.fence()
