"""From tables of births and deaths to the points of `base/diagram_layout.py`."""

from typing import NamedTuple

import numpy as np

from ...base.diagram_layout import (
    BIRTH,
    DEATH,
    DIMENSIONS,
    FIRST_INFINITE_BIRTH,
    FIRST_WHOLLY_INFINITE,
    FORMS,
    GIVEN_BIRTH,
    GIVEN_DEATH,
    KINDS,
    LAYER,
)
from ...base.jit import jit
from ...base.rows import Fields
from ...base.sorting import sort
from ...measures import Array
from ..coordinates import LARGEST
from .items import DIMENSION

_FIRST_INFINITE_DEATH = FORMS.index("(b, inf)")


class Rules(NamedTuple):
    """What becomes of a point."""

    factors: Array
    """By dimension, what its birth and death are multiplied by; 0 if it is left out."""
    cap: float
    """The end of the filtration. If that is NaN, infinite points are left out."""
    min_persistence: float


@jit
def lay_out(
    table: Array, offsets: Array, bare: int, rule_fields: Fields, points: Array, weights: Array
) -> tuple[int, int, int]:
    """Sort and merge the rows of `table` into `points` and `weights`, and change `offsets` to match.

    Rows of two numbers have dimension `bare`. Gives the number of points, the bits of their dimensions, and
    the first row that is at fault or −1.
    """
    rules, size, seen, start = Rules(*rule_fields), 0, 0, 0
    for row in range(len(table)):
        dimension = table[row, DIMENSION] if table.shape[1] > DIMENSION else bare
        if not (0 <= dimension < DIMENSIONS and dimension % 1 == 0):
            return 0, 0, row
        factor = max(rules.factors[int(dimension)], 1.0)
        if not (_is_allowed(table[row, BIRTH], factor) and _is_allowed(table[row, DEATH], factor)):
            return 0, 0, row
    for item in range(1, len(offsets)):
        kept, count = np.empty((offsets[item] - start, points.shape[1])), 0
        for row in range(start, offsets[item]):
            dimension = int(table[row, DIMENSION]) if table.shape[1] > DIMENSION else bare
            birth, death, is_kept = capped(table[row, BIRTH], table[row, DEATH], rules.cap)
            factor = rules.factors[dimension]
            if is_kept and factor and abs(death - birth) > rules.min_persistence:
                kept[count, BIRTH], kept[count, DEATH] = factor * birth + 0.0, factor * death + 0.0
                kept[count, LAYER] = KINDS * dimension + _kind(birth, death)
                if points.shape[1] > GIVEN_BIRTH:
                    kept[count, GIVEN_BIRTH], kept[count, GIVEN_DEATH] = birth + 0.0, death + 0.0  # no −0
                count, seen = count + 1, seen | 1 << dimension
        ascending, repeats = _sorted(kept, count)
        for rank in range(count):
            if not repeats[rank]:
                for column in range(points.shape[1]):
                    points[size, column] = kept[ascending[rank], column]
                weights[size], size = 0, size + 1
            weights[size - 1] += 1
        start, offsets[item] = offsets[item], size
    return size, seen, -1


@jit(inline=True)
def _is_allowed(value: float, factor: float) -> bool:
    return abs(value) * factor <= LARGEST or abs(value) == np.inf


@jit(inline=True)
def capped(birth: float, death: float, cap: float) -> tuple[float, float, bool]:
    """A point under a `cap`, and whether it is still off the diagonal and on its own side of it.

    One that is born and never dies, in a rising or a falling filtration, dies at the cap. In a point whose
    birth is infinite, ±∞ becomes ±cap.
    """
    new_birth, new_death = birth, death
    if abs(birth) == np.inf:
        new_birth = np.sign(birth) * cap
    if abs(death) == np.inf and cap != np.inf:
        new_death = np.sign(death) * cap if abs(birth) == np.inf else cap
    is_kept = new_birth < new_death if birth < death else birth > death and new_birth > new_death
    return new_birth, new_death, is_kept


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
    for step in range(points.shape[1]):  # each sorts the points that are tied so far
        column = (LAYER, BIRTH, DEATH)[step] if step <= LAYER else step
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
