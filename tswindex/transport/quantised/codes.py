"""Vectors as int8 codes, each with a bound on its error.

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

STEP, SQUARE, TOTAL, ERROR = range(4)
"""The columns of `Codes.terms`: s, |x̂|², Σ c, and the error, which is 0 until the row is encoded."""

_SPAN = 1e12
"""A vector this many radii from the centre has code 0 and an infinite error."""

_SAMPLE = 128


class Codes(NamedTuple):
    """Room for the codes of a vocabulary. A row is written when it is first needed.

    Threads share it without a lock: all write the same values, and a row's error comes last.
    """

    values: Array
    """(rows, d) int8, with d padded by zeros to a multiple of 4."""
    terms: Array
    """(rows, 4) float32."""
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
        values, terms = _blank(rows, depth, np.int8), _blank(rows, 4, np.float32)
        codes = shared["codes"] = Codes(values, terms, centre, radius)
    return codes


def _blank(rows: int, columns: int, dtype: type) -> Array:
    """Zeros that take memory a small page at a time, where numpy's would clear 2 MB for each word touched."""
    memory = mmap.mmap(-1, rows * columns * np.dtype(dtype).itemsize, access=mmap.ACCESS_COPY)
    return np.ndarray((rows, columns), dtype, memory)


@jit(allocates=False, reassociate=True)
def _quantise(vector: Array, centre: Array, scale: float, code: Array) -> tuple[float, float, float]:
    """Write the code c nearest to z = scale · (vector − centre). Gives Σ c, |c|² and |z − c|²."""
    total = square = loss = 0.0
    for axis in range(len(centre)):
        exact = (vector[axis] - centre[axis]) * scale
        level = np.rint(exact)
        code[axis] = np.int32(level)
        total += level
        square += level * level
        loss += (exact - level) * (exact - level)
    return total, square, loss


@jit(allocates=False)
def encode(vectors: Array, words: Array, codes: Codes) -> None:
    """Write the codes and terms of those `words` that have none."""
    centre, scale = codes.centre, 1 / codes.radius
    levels = min(127.0, np.floor(np.sqrt(2.0**30 / len(centre))))  # a product of two codes fits int32
    for word in words:
        terms = codes.terms[np.uint32(word)]
        if terms[ERROR] == 0:
            vector, bits, error = vectors[word], np.int32(0), np.inf
            for axis in range(len(centre)):  # a maximum vectorises only for integers
                bits = max(bits, np.float32(abs(vector[axis] - centre[axis]) * scale).view(np.int32))
            largest = float(np.int32(bits).view(np.float32))
            if largest < _SPAN:
                step = np.float64(np.float32(max(largest, 1 / _SPAN) / levels))
                total, square, loss = _quantise(vector, centre, scale / step, codes.values[word])
                terms[STEP], terms[SQUARE], terms[TOTAL] = (
                    step,
                    square * step * step * (1 - FLOAT32_STEPS),
                    total,
                )
                error = step * (np.sqrt(loss) + (1 + np.sqrt(square)) * FLOAT32_STEPS)
            simd.fence()
            terms[ERROR] = error
    simd.fence()
