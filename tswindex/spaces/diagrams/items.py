"""From what GUDHI, Ripser and giotto-tda return to the rows of `transport/diagrams/ground.py`."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ...base.diagram_layout import DIMENSIONS, KINDS
from ...base.jit import jit
from ...base.sorting import descending
from ...errors import ItemError
from ...measures import Array
from ..coordinates import LARGEST, real_array

EMPTY = np.empty((0, 2))

_SHORT = 24
"""Runs up to this long are sorted by insertion."""


def as_table(item: Any, position: int) -> Array:
    """A diagram as rows of (birth, death), or of (birth, death, dimension)."""
    if isinstance(item, np.ndarray):
        item = item.tolist() if item.dtype == object else item
    elif isinstance(item, Mapping):
        item = item.get("dgms", item)
    elif hasattr(item, "columns"):
        item = item[_columns(list(item.columns), position)]
    if isinstance(item, list | tuple) and item and _nested(first := item[0]):
        if not len(first) or _nested(first[0]):
            return _by_dimension(item, position)
        if len(first) == 2 and _nested(first[1]):
            item = _flattened(item, position)
    table = real_array(item, position, "points")
    if table.ndim == 2 and table.shape[1] in (2, 3):
        return table
    if table.ndim and not table.size:
        return EMPTY
    if table.ndim == 3 and table.shape[2] == 2:
        return _by_dimension(table, position)
    if table.ndim == 3 and table.shape[::2] == (1, 3):
        return table[0]
    raise ItemError(
        position,
        f"the points have shape {table.shape}; a diagram has rows of (birth, death[, dimension])"
        + ("; where a batch is expected, put one diagram in a list" if table.ndim < 2 else ""),
    )


def _columns(names: list[Any], position: int) -> list[Any]:
    """A data frame's birth, death and perhaps dimension: by name, unless its columns are only numbered."""
    if not any(isinstance(name, str) for name in names):
        return names
    keys = [str(name).casefold() for name in names]
    if sorted(keys) not in (["birth", "death"], ["birth", "death", "dimension"]):
        raise ItemError(position, f"its columns are {names!r:.80}, not birth, death and perhaps dimension")
    return [names[keys.index(key)] for key in sorted(keys)]


def _nested(value: Any) -> bool:
    return isinstance(value, list | tuple) or (isinstance(value, np.ndarray) and value.ndim > 0)


def _by_dimension(tables: Any, position: int) -> Array:
    """Ripser's `dgms`: an array of (birth, death) for each dimension."""
    parts = []
    for dimension, pairs in enumerate(tables):
        table = real_array(pairs, position, f"points of dimension {dimension}")
        if table.size and (table.ndim != 2 or table.shape[1] != 2):
            raise ItemError(
                position, f"the points of dimension {dimension} have shape {table.shape}, not (n, 2)"
            )
        parts.append(np.full((table.size // 2, 3), float(dimension)))
        parts[-1][:, :2] = table.reshape(-1, 2)
    return np.concatenate(parts)


def _flattened(pairs: Any, position: int) -> list[tuple[Any, Any, Any]]:
    """GUDHI's `persistence()`: a list of (dimension, (birth, death))."""
    try:
        return [(birth, death, dimension) for dimension, (birth, death) in pairs]
    except (TypeError, ValueError) as error:
        raise ItemError(position, f"not every point is (dimension, (birth, death)): {error}") from None


@jit
def lay_out(
    table: Array, offsets: Array, bare: int, wanted: int, cap: float, points: Array, weights: Array
) -> tuple[int, int, int]:
    """Sort and merge the rows of `table` into `points` and `weights`, and change `offsets` to match.

    Rows of two numbers have dimension `bare`. `wanted` has a bit for each dimension to keep. Infinite ends
    become ±`cap`; if that is NaN, their points are dropped. Gives the number of points, the bits of their
    dimensions, and the first row that is at fault or −1.
    """
    for row in range(len(table)):
        dimension = table[row, 2] if table.shape[1] == 3 else bare
        if not (
            _sound(table[row, 0])
            and _sound(table[row, 1])
            and 0 <= dimension < DIMENSIONS
            and dimension % 1 == 0
        ):
            return 0, 0, row
    size, seen, row = 0, 0, 0
    for item in range(1, len(offsets)):
        kept, count = np.empty((offsets[item] - row, 4)), 0
        while row < offsets[item]:
            birth, death = table[row, 0], table[row, 1]
            dimension = int(table[row, 2]) if table.shape[1] == 3 else bare
            low, high = _capped(birth, cap), _capped(death, cap)
            if wanted >> dimension & 1 and (low < high if birth < death else birth > death and low > high):
                kept[count, 0], kept[count, 1] = low + 0.0, high + 0.0
                kept[count, 2] = KINDS * dimension + _kind(low, high)
                count, seen = count + 1, seen | 1 << dimension
            row += 1
        order = _sorted(kept, count)
        for place in range(count):
            at, before = order[place], order[place - 1]
            if (
                place
                and kept[at, 0] == kept[before, 0]
                and kept[at, 1] == kept[before, 1]
                and kept[at, 2] == kept[before, 2]
            ):
                weights[size - 1] += 1
            else:
                points[size, 0], points[size, 1], points[size, 2] = kept[at, 0], kept[at, 1], kept[at, 2]
                weights[size], size = 1, size + 1
        offsets[item] = size
    return size, seen, -1


@jit(inline=True)
def _sound(value: float) -> bool:
    return abs(value) <= LARGEST or abs(value) == np.inf


@jit(inline=True)
def _capped(value: float, cap: float) -> float:
    return cap if value == np.inf else -cap if value == -np.inf else value


@jit(inline=True)
def _kind(birth: float, death: float) -> int:
    if abs(birth) < np.inf:
        return 1 if death == np.inf else 2 if death == -np.inf else 0
    return (3 if abs(death) < np.inf else 5) + (birth > 0)


@jit
def _sorted(rows: Array, count: int) -> Array:
    """The order of the first `count` rows by layer, birth and death. Each key sorts the runs that tie."""
    order, keys, tied = _by_bucket(rows, count), np.empty(count), np.empty(count, np.bool_)
    for place in range(count):
        tied[place] = True
    for column in (2, 3, 0, 1):
        start = 0
        for stop in range(1, count + 1):
            if stop < count and tied[stop]:
                continue
            for place in range(start, stop if stop > start + 1 else start):
                row, key, at = order[place], -rows[order[place], column], place
                while stop - start <= _SHORT and at > start and keys[at - 1] < key:
                    order[at], keys[at], at = order[at - 1], keys[at - 1], at - 1
                order[at], keys[at] = row, key
            if stop - start > _SHORT:
                _rearrange(order[start:stop], keys[start:stop])
            for place in range(start + 1, stop):
                tied[place] = rows[order[place], column] == rows[order[place - 1], column]
            start = stop
    return order


@jit
def _rearrange(order: Array, keys: Array) -> None:
    moved = descending(keys)
    for place in range(len(moved)):
        moved[place] = order[moved[place]]
    for place in range(len(moved)):
        order[place] = moved[place]


@jit(inline=True)
def _by_bucket(rows: Array, count: int) -> Array:
    """Cut the range of births into equal buckets, note each row's in its last column, and sort by it."""
    low, high, buckets = np.inf, -np.inf, 2 * count
    for row in range(count):
        low, high = min(low, rows[row, 0]), max(high, rows[row, 0])
    order, starts, scale = np.empty(count, np.int64), np.zeros(buckets + 2, np.int64), buckets / (high - low)
    for row in range(count):
        bucket = int(min((rows[row, 0] - low) * scale, buckets)) if 0 < scale < np.inf else 0
        rows[row, 3] = bucket
        starts[bucket + 1] += 1
    for bucket in range(buckets):
        starts[bucket + 1] += starts[bucket]
    for row in range(count):
        bucket = int(rows[row, 3])
        order[starts[bucket]] = row
        starts[bucket] += 1
    return order
