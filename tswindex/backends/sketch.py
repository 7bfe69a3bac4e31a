"""Rows of any width summed to narrow sketches, whose ℓ1 distances are lower bounds.

Each column is added to one of a few buckets, or subtracted from it, as in CountSketch (Charikar, Chen and
Farach-Colton, 2002). By the triangle inequality, |Σ ±(a − b)| ≤ Σ |a − b| in each bucket.
"""

from collections.abc import Iterator, Mapping
from typing import NamedTuple, Self

import numpy as np

from ..base.jit import jit
from ..base.rounding import SAME_MASS, SKETCH_ERROR
from ..base.rows import Csr, DenseRows, Fields, Rows
from ..measures import Array
from .blocks import stacked
from .buckets import COARSE, for_dense, for_sparse
from .searcher import Source, check_range, stored

HUGE = 2.0**50
"""Sketches are clamped to this, so that no float32 sum of their squares overflows."""

_NARROW = 2048
"""Sparse rows up to this width, or an eighth full, are sketched as dense ones."""

_SPARSE = 1024
"""The buckets for wider ones. With a quarter as many, FAISS finds about two thirds of the neighbours."""

_CHUNK = 256
"""So many rows stay in the cache."""

_SPANS = 16
"""A sketcher is fitted to a chunk of rows, from this many spans of a larger segment."""


def chunks(count: int, rows: Source) -> Iterator[tuple[slice, Rows]]:
    for start in range(0, count, _CHUNK):
        stop = min(start + _CHUNK, count)
        yield slice(start, stop), rows(start, stop)


class _Buckets(NamedTuple):
    size: int
    numbers: Array
    """The bucket of each column."""
    signs: Array
    centre: Array
    """Taken from dense rows first. It is empty for sparse ones."""
    unit: float


class Sketcher:
    """Gives each row a float32 sketch, and an error of about `SKETCH_ERROR` · ‖row − centre‖₁ / `unit`:

    ‖a − b‖₁ ≥ `unit` · (‖sketch a − sketch b‖₁ − error a − error b).
    """

    def __init__(self, arrays: Mapping[str, Array], size: int) -> None:
        if size % COARSE or not size:
            raise ValueError(f"sketches have {size} buckets, not a multiple of {COARSE}")
        buckets, centre = (
            stored(arrays, "buckets", np.uint16, None),
            stored(arrays, "centre", np.float64, None),
        )
        signs, unit = stored(arrays, "signs", np.int8, len(buckets)), stored(arrays, "unit", np.float64, 1)
        check_range("buckets", buckets, 0, size - 1)
        check_range("signs", signs, -1, 1)
        check_range("unit", unit, 1e-290, 1e290)
        if len(centre) not in (0, len(buckets)) or not np.isfinite(centre).all():
            raise ValueError("the array 'centre' must be empty, or have a finite number for each column")
        self.arrays = {"buckets": buckets, "signs": signs, "centre": centre, "unit": unit}
        self.size, self.unit, self.dense = size, unit.item(), len(centre) == len(buckets)
        self.fields: Fields = tuple(_Buckets(size, buckets, signs, centre, self.unit))

    @classmethod
    def fit(cls, count: int, rows: Source, points: float, least: int = 256) -> Self:
        """A sketcher that suits a sample of the rows.

        It has the `least` buckets, or more for items of many `points`, which are slow to re-rank.
        """
        span = count if count <= _CHUNK else _CHUNK // _SPANS
        starts = range(0, count, max(span, -(-count // _SPANS)))
        sample = stacked([rows(start, min(start + span, count)) for start in starts])
        most = max(1 << (sample.width - 1).bit_length(), COARSE)
        if isinstance(sample, DenseRows) or sample.width <= max(
            _NARROW, 8 * len(sample.values) / len(sample)
        ):
            matrix, size = sample.dense(), min(least * (2 if points >= 32 else 1), most)
            buckets, signs = for_dense(matrix, size)
            centre = np.sort(matrix, axis=0)[len(matrix) // 2].copy()
            norms = np.abs(matrix - centre).sum(axis=1)
        else:
            size, centre = _SPARSE, np.empty(0)
            buckets, signs = for_sparse(sample, size)
            norms = np.bincount(np.arange(len(sample)).repeat(np.diff(sample.offsets)), np.abs(sample.values))
        positive = np.sort(norms[norms > 0])
        unit = positive[(len(positive) - 1) // 2, None].clip(1e-290, 1e290) if len(positive) else np.ones(1)
        arrays: dict[str, Array] = {"buckets": buckets.astype(np.uint16), "signs": signs.astype(np.int8)}
        return cls(arrays | {"centre": centre, "unit": unit}, size)

    def __call__(self, rows: Rows) -> tuple[Array, Array]:
        """The sketches and their errors. Columns beyond those that were fitted are left out."""
        if self.dense:
            return sketch_dense(self.fields, rows.dense())
        return _sketch_sparse(self.fields, rows.sparse().csr())


@jit
def sketch_dense(fields: Fields, matrix: Array) -> tuple[Array, Array]:
    size, numbers, signs, centre, unit = _Buckets(*fields)
    sketches, errors, sums = np.empty((len(matrix), size), np.float32), np.empty(len(matrix)), np.zeros(size)
    for row in range(len(matrix)):
        error = 0.0
        for column in range(len(numbers)):
            value = (matrix[row, column] if column < matrix.shape[1] else 0.0) - centre[column]
            sums[numbers[column]] += value * signs[column]
            error += abs(value) * SKETCH_ERROR + abs(centre[column]) * SAME_MASS  # gaps that `l1` leaves out
        errors[row] = _store(sums, error, unit, sketches[row])
    return sketches, errors


@jit
def _sketch_sparse(fields: Fields, rows: Csr) -> tuple[Array, Array]:
    (size, numbers, signs, _, unit), count = _Buckets(*fields), len(rows.offsets) - 1
    sketches, errors, sums = np.empty((count, size), np.float32), np.empty(count), np.zeros(size)
    for row in range(count):
        error = 0.0
        for entry in range(rows.offsets[row], rows.offsets[row + 1]):
            column, value = rows.columns[entry], rows.values[entry]
            if column < len(numbers):
                sums[numbers[column]] += value * signs[column]
                error += abs(value) * SKETCH_ERROR
        errors[row] = _store(sums, error, unit, sketches[row])
    return sketches, errors


@jit(inline=True)
def _store(sums: Array, error: float, unit: float, sketch: Array) -> float:
    """Move `sums` to `sketch`, and give their `error` in the same `unit`, with room for underflow."""
    scale = 1 / unit
    for bucket in range(len(sums)):
        sketch[bucket], sums[bucket] = min(max(sums[bucket] * scale, -HUGE), HUGE), 0.0
    return error * scale + 1 / HUGE
