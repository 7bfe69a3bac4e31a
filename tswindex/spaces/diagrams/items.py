"""From what GUDHI, Ripser and giotto-tda return to the points of `base/diagram_layout.py`."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ...base.diagram_layout import (
    BIRTH,
    DEATH,
    DIMENSIONS,
    FIRST_INFINITE_BIRTH,
    FIRST_WHOLLY_INFINITE,
    FORMS,
    KINDS,
    LAYER,
)
from ...base.frames import column_names, frame_numbers, is_frame, python_values
from ...base.jit import jit
from ...base.names import listed, name_key
from ...base.sorting import sort
from ...errors import ItemError
from ...formats.diagram_columns import (
    CUBICAL_RIPSER_WIDTHS,
    DIMENSION_NAMES,
    from_cubical_ripser,
    is_cubical_ripser,
)
from ...measures import Array
from ..coordinates import LARGEST, real_array

EMPTY = np.empty((0, 2))

_DIMENSION_KEYS = frozenset(map(name_key, DIMENSION_NAMES))

_FIRST_INFINITE_DEATH = FORMS.index("(b, inf)")

_DIMENSION = LAYER
"""The column in which a table has the dimension, where a point has the layer."""


def as_table(item: Any, position: int) -> Array:
    """A diagram as rows of (birth, death), or of (birth, death, dimension)."""
    if isinstance(item, np.ndarray):
        item = item.tolist() if item.dtype == object else item
    elif isinstance(item, Mapping):
        item = item.get("dgms", item)
    elif is_frame(item):
        item = _from_frame(item, position)
    else:
        item = python_values(item)
    if isinstance(item, list | tuple) and item and _nested(first := item[0]):
        if not len(first) or _nested(first[0]):
            return _by_dimension(item, position)
        if len(first) == 2 and _nested(first[1]):
            item = _flattened(item, position)
    table = real_array(item, position, "points")
    if table.ndim == 2 and table.shape[1] in (2, 3):
        return table
    if table.ndim == 2 and table.shape[1] in CUBICAL_RIPSER_WIDTHS and is_cubical_ripser(table):
        return from_cubical_ripser(table)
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


def _from_frame(frame: Any, position: int) -> Array:
    """A data frame's birth, death and perhaps dimension: by name, unless its columns are only numbered."""
    names = column_names(frame)
    keys = ["dimension" if name_key(name) in _DIMENSION_KEYS else name_key(name) for name in names]
    if sorted(keys) in (["birth", "death"], ["birth", "death", "dimension"]):
        return frame_numbers(frame).values[:, np.argsort(keys)]
    if all(name.isdecimal() for name in names):
        return frame_numbers(frame).values
    raise ItemError(position, f"its columns are {listed(names)}, not birth, death and perhaps dimension")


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
        dimension = table[row, _DIMENSION] if table.shape[1] > _DIMENSION else bare
        is_dimension = 0 <= dimension < DIMENSIONS and dimension % 1 == 0
        if not (is_dimension and _is_allowed(table[row, BIRTH]) and _is_allowed(table[row, DEATH])):
            return 0, 0, row
    size, seen, start = 0, 0, 0
    for item in range(1, len(offsets)):
        kept, count = np.empty((offsets[item] - start, points.shape[1])), 0
        for row in range(start, offsets[item]):
            birth, death = table[row, BIRTH], table[row, DEATH]
            dimension = int(table[row, _DIMENSION]) if table.shape[1] > _DIMENSION else bare
            low, high = _capped(birth, cap), _capped(death, cap)
            if wanted >> dimension & 1 and (low < high if birth < death else birth > death and low > high):
                kept[count, BIRTH], kept[count, DEATH] = low + 0.0, high + 0.0  # −0 becomes 0
                kept[count, LAYER] = KINDS * dimension + _kind(low, high)
                count, seen = count + 1, seen | 1 << dimension
        ascending, repeats = _sorted(kept, count)
        for rank in range(count):
            if not repeats[rank]:
                for column in (BIRTH, DEATH, LAYER):
                    points[size, column] = kept[ascending[rank], column]
                weights[size], size = 0, size + 1
            weights[size - 1] += 1
        start, offsets[item] = offsets[item], size
    return size, seen, -1


@jit(inline=True)
def _is_allowed(value: float) -> bool:
    return abs(value) <= LARGEST or abs(value) == np.inf


@jit(inline=True)
def _capped(value: float, cap: float) -> float:
    return cap if value == np.inf else -cap if value == -np.inf else value


@jit(inline=True)
def _kind(birth: float, death: float) -> int:
    if abs(birth) < np.inf:
        return 0 if abs(death) < np.inf else _FIRST_INFINITE_DEATH + (death < 0)
    return (FIRST_INFINITE_BIRTH if abs(death) < np.inf else FIRST_WHOLLY_INFINITE) + (birth > 0)


@jit
def _sorted(points: Array, count: int) -> tuple[Array, Array]:
    """The first `count` points by layer, birth and death, and whether each is the same as the one before."""
    ascending, keys, tied = np.empty(count, np.int64), np.empty(count), np.empty(count, np.bool_)
    for rank in range(count):
        ascending[rank], tied[rank] = rank, rank > 0
    for column in (LAYER, BIRTH, DEATH):  # each sorts the points that are tied so far
        for rank in range(count):
            keys[rank] = points[ascending[rank], column]
        start = 0
        for stop in range(1, count + 1):
            if stop == count or not tied[stop]:
                if stop - start > 1:
                    sort(keys[start:stop], ascending[start:stop])
                start = stop
        for rank in range(1, count):
            tied[rank] &= keys[rank] == keys[rank - 1]
    return ascending, tied
