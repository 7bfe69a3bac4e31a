"""Weighted point sets, and batches of them as flat arrays."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Array = NDArray[Any]


@dataclass(frozen=True)
class Measure:
    """One weighted point cloud: `points` of shape (n, d) and n `weights`, which are scaled to sum to 1."""

    points: ArrayLike
    weights: ArrayLike


@dataclass(frozen=True, slots=True)
class Measures:
    """A checked batch. Item i has `points[offsets[i]:offsets[i + 1]]` and the same slice of `weights`.

    `points` is either (N, d) float64 coordinates or (N,) int32 rows of a vocabulary. Within an item they
    are distinct. `weights` are positive float64 and `offsets` int64, starting at 0. All are C-contiguous.
    """

    points: Array
    weights: Array
    offsets: Array

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @property
    def nbytes(self) -> int:
        return self.points.nbytes + self.weights.nbytes

    def span(self, start: int, stop: int) -> "Measures":
        """Items `start` to `stop`, sharing memory with this batch."""
        offsets = self.offsets[start : stop + 1]
        low, high = offsets.item(0), offsets.item(-1)
        return Measures(self.points[low:high], self.weights[low:high], offsets - low if low else offsets)

    def take(self, items: Array) -> "Measures":
        """A copy of the chosen items."""
        offsets, entries = gather(self.offsets, items)
        return Measures(self.points.take(entries, axis=0), self.weights[entries], offsets)

    def only(self, chosen: Any) -> "Measures":
        """A copy with only the points where `chosen` is true. Items may be left empty."""
        return Measures(self.points[chosen], self.weights[chosen], offsets_of(chosen)[self.offsets])

    @staticmethod
    def join(parts: Sequence["Measures"]) -> "Measures":
        """One batch with the items of all `parts`, of which there is at least one."""
        if len(parts) == 1:
            return parts[0]
        return Measures(
            np.concatenate([part.points for part in parts]),
            np.concatenate([part.weights for part in parts]),
            join_offsets([part.offsets for part in parts]),
        )


def offsets_of(sizes: ArrayLike) -> Array:
    """0 and the running totals of `sizes`."""
    if isinstance(sizes, list):  # several times quicker for the one item of a query
        return np.array([0, *accumulate(sizes)], np.int64)
    sizes = np.asarray(sizes, np.int64)
    offsets = np.zeros(len(sizes) + 1, np.int64)
    sizes.cumsum(out=offsets[1:])
    return offsets


def join_offsets(parts: Sequence[Array]) -> Array:
    """The offsets of several ragged arrays laid end to end."""
    return offsets_of(np.concatenate([part[1:] - part[:-1] for part in parts]))


def gather(offsets: Array, items: Array) -> tuple[Array, Array]:
    """The offsets of the chosen `items` of a ragged array, and where their entries are."""
    starts = offsets[items]
    sizes = offsets[items + 1] - starts
    taken = offsets_of(sizes)
    return taken, np.arange(taken[-1]) + (starts - taken[:-1]).repeat(sizes)
