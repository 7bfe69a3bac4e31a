"""The k nearest so far, as a max-heap of (distance, position) in two arrays.

A heap starts full of (radius, NONE), so `distances[0]` is always the threshold that an item must not
exceed. Unfilled entries stay at its front. Equal distances go to the lower position.
"""

from typing import NamedTuple

import numpy as np

from ..measures import Array
from .jit import jit
from .rounding import FLOAT64, TIE
from .rounding import SLACK as SLACK
from .sorting import sort

Top = tuple[Array, Array]
"""The distances and positions of a heap for each query, both of shape (queries, k)."""

NONE = np.iinfo(np.int64).max
"""The position of an unfilled entry."""


class Neighbours(NamedTuple):
    """One query's hits, nearest first. A position counts the items of all segments, laid end to end."""

    positions: Array
    distances: Array


@jit
def empty(queries: int, k: int, radius: float) -> tuple[Array, Array]:
    """The distances and positions of a heap for each query."""
    distances, positions = np.empty((queries, k)), np.empty((queries, k), np.int64)
    for query in range(queries):
        for entry in range(k):
            distances[query, entry], positions[query, entry] = radius, NONE
    return distances, positions


@jit(inline=True)
def rounded(distance: float) -> float:
    """`distance` to 41 bits, so that distances which differ only by the order of a sum are ties."""
    split = distance * (TIE / FLOAT64 + 1)  # Veltkamp's splitting
    return split - (split - distance)


@jit(allocates=False)
def push(distances: Array, positions: Array, distance: float, position: int) -> None:
    """Keep an item if it is among the nearest. One that is infinitely far never is."""
    if not distance < np.inf:
        return
    distance = rounded(distance)
    if positions[0] == NONE and distances[0] < distance <= distances[0] * SLACK:
        distance = distances[0]  # on the radius, but for rounding
    if _before(distances[0], positions[0], distance, position):
        return
    entry = 0  # the last unfilled one, if any: filling from the end takes linear time (Floyd, 1964)
    span = len(positions) if positions[0] == NONE else 0
    while span > 1:
        half = span >> 1
        entry, span = entry + half * (positions[entry + half] == NONE), span - half
    child = 2 * entry + 1
    while child < len(distances):
        sibling = min(child + 1, len(distances) - 1)
        child += _before(distances[child], positions[child], distances[sibling], positions[sibling])
        if _before(distances[child], positions[child], distance, position):
            break
        distances[entry], positions[entry] = distances[child], positions[child]
        entry, child = child, 2 * child + 1
    distances[entry], positions[entry] = distance, position


@jit(inline=True)
def _before(distance: float, position: int, other_distance: float, other_position: int) -> bool:
    return (distance < other_distance) | ((distance == other_distance) & (position < other_position))


@jit
def finish(distances: Array, positions: Array) -> Array:
    """Move each query's hits to the front of its heap, nearest first, and count them."""
    counts = np.empty(len(distances), np.int64)
    for query in range(len(distances)):
        near, at, count = distances[query], positions[query], 0
        for entry in range(len(near)):
            near[count], at[count] = near[entry], at[entry]
            count += at[count] != NONE
        sort(near[:count], at[:count])
        counts[query] = count
    return counts


def heaps(queries: int, k: int, radii: Array | None) -> Top:
    """Empty heaps with room for `k`, and no radius, one for all queries, or one for each."""
    distances, positions = np.empty((queries, k)), np.empty((queries, k), np.int64)
    distances.fill(np.inf)
    positions.fill(NONE)
    if radii is not None:
        distances[:] = radii.reshape(-1, 1)
    return distances, positions


def neighbours(top: Top) -> list[Neighbours]:
    """What each heap holds. That uses up the heaps."""
    (distances, positions), sizes = top, enumerate(finish(*top).tolist())
    return [Neighbours(positions[query, :size], distances[query, :size].copy()) for query, size in sizes]
