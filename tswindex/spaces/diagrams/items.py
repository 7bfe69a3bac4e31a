"""From what GUDHI, Ripser and giotto-tda return to tables of births and deaths."""

from collections.abc import Iterable, Mapping
from numbers import Integral
from typing import Any

import numpy as np

from ...base.diagram_layout import DIMENSIONS, PART_DIMENSIONS, PARTS
from ...base.frames import column_names, frame_numbers, is_frame, python_values
from ...base.names import listed, name_key
from ...errors import ItemError
from ...formats.diagram_columns import (
    CUBICAL_RIPSER_WIDTHS,
    DIMENSION_NAMES,
    from_cubical_ripser,
    is_cubical_ripser,
)
from ...measures import Array
from ..coordinates import real_array

EMPTY = np.empty((0, 2))

_DIMENSION_KEYS = frozenset(map(name_key, DIMENSION_NAMES))

DIMENSION, PART = 2, 3
"""The columns of a table after birth and death. Only one of extended persistence has both."""

EXTENDED_WIDTH = PART + 1


def as_table(item: Any, position: int, highest: int = 0) -> Array:
    """A diagram as rows of (birth, death[, dimension[, part]]). A list by dimension must reach `highest`."""
    if isinstance(item, np.ndarray):
        item = item.tolist() if item.dtype == object else item
    elif isinstance(item, Mapping):
        if "dgms" not in item:
            return _by_dimension(((_dimension_of(key, position), item[key]) for key in item), position)
        item = item["dgms"]
    elif is_frame(item):
        item = _from_frame(item, position)
    else:
        item = python_values(item)
    if isinstance(item, list | tuple) and item and _nested(first := item[0]):
        if _is_extended(item):
            return _by_part(item, position)
        if not len(first) or _nested(first[0]):
            return _from_list(item, position, highest)
        if _has_dimension(first):
            item = _flattened(item, position)
    table = real_array(item, position, "points")
    if table.ndim == 2 and table.shape[1] in (2, 3):
        return table
    if table.ndim == 2 and table.shape[1] in CUBICAL_RIPSER_WIDTHS and is_cubical_ripser(table):
        return from_cubical_ripser(table)
    if table.ndim and not table.size:
        return EMPTY
    if table.ndim == 3 and table.shape[2] == 2:
        return _from_list(table, position, highest)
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


def _has_dimension(point: Any) -> bool:
    """Whether it is (dimension, (birth, death))."""
    return _nested(point) and len(point) == 2 and _nested(point[1])


def _from_list(tables: Any, position: int, highest: int) -> Array:
    """Ripser's `dgms`: an array of (birth, death) for each dimension from 0."""
    if highest >= len(tables):
        raise ItemError(
            position,
            f"dimension {highest} is asked for, but its list of arrays, counted from 0, ends at dimension "
            f"{len(tables) - 1}; if they are of other dimensions, name them as in {{1: h1, 2: h2}}",
        )
    return _by_dimension(enumerate(tables), position)


def _dimension_of(key: Any, position: int) -> int:
    """JSON writes a key as text."""
    dimension = int(key) if isinstance(key, str) and key.isdecimal() and len(key) < 3 else key
    if not isinstance(dimension, Integral) or not 0 <= int(dimension) < DIMENSIONS:
        raise ItemError(
            position,
            f"it has the key {key!r:.40}; the keys must be homology dimensions from 0 to {DIMENSIONS - 1}",
        )
    return int(dimension)


def _by_dimension(tables: Iterable[tuple[int, Any]], position: int) -> Array:
    parts = [np.empty((0, 3))]
    for dimension, pairs in tables:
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


def _is_extended(item: Any) -> bool:
    """GUDHI's `extended_persistence()`: a list like that of `persistence()` for each part."""
    return len(item) == PARTS and all(
        isinstance(part, list | tuple) and (not part or _has_dimension(part[0])) for part in item
    )


def _by_part(parts: Any, position: int) -> Array:
    rows = [(*row, part) for part, pairs in enumerate(parts) for row in _flattened(pairs, position)]
    table = real_array(rows, position, "points").reshape(-1, EXTENDED_WIDTH)
    for row in np.flatnonzero(~np.isin(table[:, DIMENSION], range(PART_DIMENSIONS)))[:1]:
        raise ItemError(
            position,
            f"point {row} has dimension {table[row, DIMENSION]:g}; in extended persistence that must be a "
            f"whole number from 0 to {PART_DIMENSIONS - 1}",
        )
    return table
