"""The bottleneck distance between two small arrays in one compiled call, which spares the general steps."""

from typing import Any

import numpy as np

from ...base.diagram_layout import LAYER
from ...base.jit import jit
from ...base.rows import Fields
from ...measures import Array
from ...transport.solvers.diagrams.costs import DiagramBatch
from ...transport.solvers.diagrams.layers import bottleneck_distances
from .points import Rules, lay_out

_MOST_POINTS = 500


def small_bottleneck(a: Any, b: Any, dimension: int, rules: Rules, norm: float) -> float | None:
    """None unless both are small arrays of (birth, death), without a fault."""
    if not (_is_small(a) and _is_small(b)):
        return None
    table = np.empty((len(a) + len(b), 2))
    table[: len(a)], table[len(a) :] = a, b
    distance = _distance(table, len(a), dimension, tuple(rules), norm)
    return distance if distance >= 0 else None


def _is_small(item: Any) -> bool:
    return (
        type(item) is np.ndarray
        and item.dtype.kind == "f"
        and item.shape[1:] == (2,)
        and len(item) <= _MOST_POINTS
    )


@jit
def _distance(table: Array, first_rows: int, dimension: int, rules: Fields, norm: float) -> float:
    offsets, items = np.empty(3, np.int64), np.empty(1, np.int64)
    offsets[0], offsets[1], offsets[2], items[0] = 0, first_rows, len(table), 1
    both = DiagramBatch(np.empty((len(table), LAYER + 1)), np.empty(len(table)), offsets)
    if lay_out(table, offsets, dimension, rules, both.points, both.weights)[2] >= 0:
        return np.nan
    return bottleneck_distances(both, both, items, norm, np.inf)[0]
