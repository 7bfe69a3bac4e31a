"""Embedded measures: float64 rows of any sign, held sparsely or densely."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ..measures import Array, Measures, offsets_of

Fields = tuple[Any, ...]
"""A named tuple on its way into a kernel that Python calls for every query, which names it again at once.

numba takes longer to recognise the named one than a small query can spare.
"""


class Csr(NamedTuple):
    """Compressed sparse rows, as kernels take them."""

    offsets: Array
    columns: Array
    values: Array


@dataclass(slots=True)
class SparseRows:
    """Row i has `values[offsets[i]:offsets[i + 1]]` in those `columns` (int32, distinct, in any order)."""

    offsets: Array
    columns: Array
    values: Array
    width: int

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def csr(self) -> Csr:
        return Csr(self.offsets, self.columns, self.values)

    def span(self, start: int, stop: int) -> "SparseRows":
        own = self.as_measures().span(start, stop)
        return SparseRows(own.offsets, own.points, own.weights, self.width)

    def take(self, rows: Array) -> "SparseRows":
        own = self.as_measures().take(rows)
        return SparseRows(own.offsets, own.points, own.weights, self.width)

    def as_measures(self) -> Measures:
        """Each row as signed weights on its columns."""
        return Measures(self.columns, self.values, self.offsets)

    def sparse(self) -> "SparseRows":
        return self

    def dense(self) -> Array:
        matrix = np.zeros((len(self), self.width))
        matrix[np.arange(len(self)).repeat(np.diff(self.offsets)), self.columns] = self.values
        return matrix


@dataclass(slots=True)
class DenseRows:
    """The rows of a C-contiguous `matrix`."""

    matrix: Array

    def __len__(self) -> int:
        return len(self.matrix)

    @property
    def width(self) -> int:
        return self.matrix.shape[1]

    def sparse(self) -> SparseRows:
        filled = self.matrix != 0
        columns = filled.nonzero()[1].astype(np.int32)
        return SparseRows(offsets_of(filled.sum(axis=1)), columns, self.matrix[filled], self.width)

    def dense(self) -> Array:
        return self.matrix


Rows = SparseRows | DenseRows
