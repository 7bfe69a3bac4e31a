"""The k nearest so far, as a max-heap of (distance, position) in two arrays.

A heap starts full of (radius, NONE), so `distances[0]` is always the limit that an item must not
exceed. Equal distances go to the lower position.
"""

from typing import NamedTuple

import numpy as np

from ..measures import Array
from .jit import jit
from .rounding import FLOAT64, TIE
from .rounding import SLACK as SLACK

Top = tuple[Array, Array]
"""The distances and positions of a heap for each query, both of shape (queries, k)."""

NONE = np.iinfo(np.int64).max
"""The position of an unfilled place."""


class Neighbours(NamedTuple):
    """One query's hits, nearest first. A position counts the items of all segments, laid end to end."""

    positions: Array
    distances: Array


@jit
def empty(queries: int, k: int, radius: float) -> tuple[Array, Array]:
    """The distances and positions of a heap for each query."""
    distances, positions = np.empty((queries, k)), np.empty((queries, k), np.int64)
    for query in range(queries):
        for place in range(k):
            distances[query, place], positions[query, place] = radius, NONE
    return distances, positions


@jit(inline=True)
def rounded(distance: float) -> float:
    """`distance` to 41 bits, so that distances which differ only by the order of a sum are ties."""
    split = distance * (TIE / FLOAT64 + 1)  # Veltkamp's splitting
    return split - (split - distance)


@jit(allocates=False)
def sink(distances: Array, positions: Array, size: int, distance: float, position: int) -> None:
    """Replace the farthest of the first `size` entries."""
    place = 0
    while 2 * place + 1 < size:
        child = 2 * place + 1
        if child + 1 < size and _before(
            distances, positions, child, distances[child + 1], positions[child + 1]
        ):
            child += 1
        if _before(distances, positions, child, distance, position):
            break
        distances[place], positions[place] = distances[child], positions[child]
        place = child
    distances[place], positions[place] = distance, position


@jit(inline=True)
def _before(distances: Array, positions: Array, place: int, distance: float, position: int) -> bool:
    return distances[place] < distance or (distances[place] == distance and positions[place] < position)


@jit(allocates=False)
def push(distances: Array, positions: Array, distance: float, position: int) -> None:
    """Keep an item if it is among the nearest. One that is infinitely far never is."""
    if distance < np.inf:
        distance = rounded(distance)
        if positions[0] == NONE and distances[0] < distance <= distances[0] * SLACK:
            distance = distances[0]  # on the radius, but for rounding
        if not _before(distances, positions, 0, distance, position):
            sink(distances, positions, len(distances), distance, position)


@jit(allocates=False)
def sort(distances: Array, positions: Array, size: int) -> None:
    """Put the first `size` entries in order, nearest first."""
    for last in range(1, size):
        place, distance, position = last, distances[last], positions[last]
        while place and _before(distances, positions, (place - 1) // 2, distance, position):
            above = (place - 1) // 2
            distances[place], positions[place], place = distances[above], positions[above], above
        distances[place], positions[place] = distance, position
    for last in range(size - 1, 0, -1):
        distance, position = distances[0], positions[0]
        sink(distances, positions, last, distances[last], positions[last])
        distances[last], positions[last] = distance, position


@jit
def finish(distances: Array, positions: Array) -> Array:
    """Move each query's hits to the front of its heap, nearest first, and count them."""
    counts = np.empty(len(distances), np.int64)
    for query in range(len(distances)):
        near, at, count = distances[query], positions[query], 0
        for place in range(len(near)):
            near[count], at[count] = near[place], at[place]
            count += at[count] != NONE
        sort(near, at, count)
        counts[query] = count
    return counts


def heaps(queries: int, k: int, radii: Array | None) -> Top:
    """Empty heaps with room for `k`, and no radius, one for all queries, or one for each."""
    top = empty(queries, k, np.inf)
    if radii is not None:
        top[0][:] = radii.reshape(-1, 1)
    return top


def neighbours(top: Top) -> list[Neighbours]:
    """What each heap holds. That uses up the heaps."""
    sizes = enumerate(finish(*top).tolist())
    return [Neighbours(top[1][query, :size], top[0][query, :size].copy()) for query, size in sizes]
