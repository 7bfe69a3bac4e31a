"""The bound that a scan computes for every item: each of its words moves to the cheapest word of the query.

Two things make that much tighter than the relaxed distance (RWMD). A word of the query takes no more of the
same word than its own weight; the rest must move. And word i of the query charges a price p_i ≥ 0 for each
unit, which spreads the moves as a real plan must; whatever the prices, Σ a_i p_i is then taken off.
"""

from typing import Any, NamedTuple

import numpy as np

from ...base import simd
from ...base.jit import jit
from ...measures import Array
from .products import LANES, TOP

WHOLE = 0xFFFF
"""A weight or cost of 1, as uint16."""

STRETCH = 4096
"""The number of stored words whose costs are summed before their items are looked at."""

_BLUR, _ROUNDS = 0.02, 8


class Tariff(NamedTuple):
    """What stored words pay, in units of 1 / WHOLE."""

    fares: Array
    """A uint32 for each word. Its low half is min (C_ij + p_i) over the query's other words, or 0 until that
    is known. Its high half is 1 + i for word i of the query.
    """
    rebates: Array
    """By that high half, two uint16: how much of the word may stay, and what each unit that stays saves."""
    prices: Array
    """float32, by lane."""


def blank_tariff(size: int, words: Array, weights: Array, width: int) -> Tariff:
    """For a vocabulary of `size`, and the query with these `words`, which ascend, and `weights`."""
    held = min(int(words.searchsorted(size)), WHOLE)
    fares, rebates = np.zeros(size, np.uint32), np.zeros((held + 1, 2), np.uint16)
    fares[words[:held]] = np.arange(1 << 16, (held + 1) << 16, 1 << 16)
    rebates[1:, 0] = np.minimum(weights[:held] * WHOLE + 1, WHOLE)
    return Tariff(fares, rebates, np.zeros(width, np.float32))


def fair_prices(entries: Array, costs: Array, a: Array, order: float) -> Array:
    """Prices at which some typical words, with these `entries`, would fill the query's words evenly."""
    usual = costs[int(entries.min(axis=1).mean())]
    blur = _BLUR * order * float(usual) + 1e-30
    kernel = np.exp(np.clip((usual - costs) / blur, -20, 20)).take(entries)
    scale = mass = a.astype(np.float32) + np.float32(1e-9)
    for _ in range(_ROUNDS):
        scale = mass / ((1 / (kernel @ scale)) @ kernel)
        scale = np.maximum(scale / scale.max(), 1e-9)
    return -blur * np.log(scale)


@jit(inline=True)
def costs_of(levels: Any, costs: Array, order: float) -> Any:
    """The costs of a vector of entries."""
    if order != 1 and order != 2:
        return simd.lookup(costs, levels)
    found = simd.convert(levels, np.float32)
    return (found * found if order == 2 else found) * simd.splat(costs[1])


@jit(allocates=False)
def set_fares(tariff: Tariff, entries: Array, words: Array, costs: Array, order: float) -> None:
    """Set the fares of `words` from their rows of `entries`. A word's entry with itself becomes TOP."""
    width = entries.shape[1]
    for row in range(len(words)):
        word = np.uint32(words[row])
        own = tariff.fares[word] >> 16
        if own:
            entries[row, own - 1] = TOP
        least = simd.splat(np.float32(1))
        for at in range(0, width, LANES):
            paid = costs_of(simd.load(entries, row * width + at, LANES), costs, order)
            least = simd.minimum(least, paid + simd.load(tariff.prices, at))
        fare = np.int64(simd.least(least) * (WHOLE * (1 - 2.0**-20)))
        tariff.fares[word] = own << 16 | fare
        if own:
            tariff.rebates[own, 1] = max(
                fare - np.int64(tariff.prices[own - 1] * (WHOLE * (1 - 2.0**-20))), 0
            )


@jit(allocates=False)
def sift(
    tariff: Tariff, words: Array, shares: Array, offsets: Array, allowed: Array, most: int,
    sums: Array, kept: Array, unpaid: Array,
) -> tuple[int, int]:  # fmt: skip
    """Find the allowed items that pay at `most` so much, if words with no fare go free.

    Each has a column of `kept`: its number, what it pays, and where its entries of `unpaid` end. Those are
    the places of its words with no fare. Gives the counts of both. The `sums` run on across items, so that
    no branch depends on an item's length; they wrap, but an item's part is below 2³².
    """
    fares, rebates = tariff.fares, tariff.rebates
    item, count, free, before, total = 0, 0, 0, np.uint32(0), 0
    for base in range(offsets[0], offsets[-1], STRETCH):
        end = min(base + STRETCH, offsets[-1])
        stretch, masses, sums[0] = words[base:end], shares[base:end], total
        for at in range(len(stretch)):
            fare, mass = fares[np.uint32(stretch[at])], np.int64(masses[at])
            own = np.uint64(fare >> 16)
            total += mass * (fare & WHOLE) - min(mass, np.int64(rebates[own, 0])) * rebates[own, 1]
            sums[at + 1] = total
        while item < len(allowed) and offsets[np.uint64(item + 1)] <= end:
            after = sums[np.uint64(offsets[np.uint64(item + 1)] - base)]
            if np.uint32(after - before) <= most and allowed[item]:
                for place in range(offsets[item], offsets[item + 1]):
                    unpaid[np.uint64(free)] = place
                    free += fares[np.uint32(words[np.uint64(place)])] == 0
                kept[0, count], kept[1, count], kept[2, count] = item, np.uint32(after - before), free
                count += 1
            item, before = item + 1, after
    return count, free
