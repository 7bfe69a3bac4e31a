"""Bound, then solve: the true nearest neighbours among stored measures."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..base import topk
from ..base.threads import in_this_thread
from ..measures import Array
from .metric import Pool, Probe

_POINTS_A_CALL = 20_000
"""Compiled code returns after settling about this many stored points, so that Ctrl-C is heard."""

SPARE_SEEDS = 10
"""An exact search takes its first limit from the first k seeds and this many more, settled in every pool."""


def settle_seeds(
    probe: Probe, pools: Sequence[Pool], seeds: Array, top: tuple[Array, Array], counts: Array
) -> None:
    """Settle the items at positions `seeds`, which come likeliest first."""
    head = len(top[0]) + SPARE_SEEDS
    for part in (seeds[:head], seeds[head:]) if len(seeds) > head else (seeds,):
        for pool in pools:
            items = part - pool.start
            items = items[(items >= 0) & (items < len(pool.allowed))]
            _settle(probe, pool, items, np.zeros(len(items)), top, counts)


def settle_rest(
    probe: Probe, pools: Sequence[Pool], seeds: Array, top: tuple[Array, Array], counts: Array
) -> None:
    """Settle every allowed item but the `seeds`, so that `top` equals a brute-force scan's."""
    for pool in pools:
        allowed = pool.allowed.copy()
        allowed[seeds[(seeds >= pool.start) & (seeds < pool.start + len(allowed))] - pool.start] = False
        if waiting := np.count_nonzero(allowed):
            items, bounds = probe.scan(replace(pool, allowed=allowed), top[0][0] * topk.SLACK)
            counts[0] += waiting - len(items)
            by_bound = bounds.argsort()
            _settle(probe, pool, items[by_bound], bounds[by_bound], top, counts)


def _settle(
    probe: Probe, pool: Pool, items: Array, bounds: Array, top: tuple[Array, Array], counts: Array
) -> None:
    step = max(1, _POINTS_A_CALL * len(pool.allowed) // (len(pool.measures.weights) + 1))
    for start in range(0, len(items), step):
        if bounds[start] > top[0][0] * topk.SLACK:
            counts[0] += len(items) - start
            return
        chunk = slice(start, start + step)
        in_this_thread(probe.settle, pool, items[chunk], bounds[chunk], top, counts)
