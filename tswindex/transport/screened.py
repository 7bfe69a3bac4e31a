"""Settling items in two passes: screen them all, then solve the survivors from the likeliest on."""

from abc import abstractmethod

import numpy as np

from ..base import topk
from ..measures import Array
from .metric import Pool, Probe

_SCANNED, _SCREENED, _STOPPED, _SOLVED = range(4)


class ScreenedProbe(Probe):
    """A probe whose ground has four stages: the scan, the screen, a solve that stops early, a whole solve."""

    _batch = 48
    """How many items are screened against one limit. It grows as the limit settles."""

    @abstractmethod
    def screen(self, pool: Pool, items: Array, bounds: Array, limit: float) -> None:
        """Raise the `bounds` of `items` in place, if possible past `limit`, which is finite and positive."""

    @abstractmethod
    def distance(self, points: Array, weights: Array, limit: float) -> float:
        """The distance to one item, which may be given as infinite if it is above `limit`."""

    def settle(
        self, pool: Pool, items: Array, bounds: Array, top: tuple[Array, Array], counts: Array
    ) -> None:
        done = 0
        while done < len(items):
            if top[0][0] == np.inf:
                self._solve(pool, items[done], np.inf, top, counts)
                done += 1
            else:
                turn = slice(done, done + self._batch)
                self._settle_batch(pool, items[turn], bounds[turn], top, counts)
                done += self._batch
                self._batch *= 4 if done < len(items) else 1

    def _settle_batch(
        self, pool: Pool, items: Array, bounds: Array, top: tuple[Array, Array], counts: Array
    ) -> None:
        limit = top[0][0] * topk.SLACK
        near = (bounds <= limit).nonzero()[0]
        counts[_SCANNED] += len(items) - len(near)
        items, bounds = items[near], bounds[near]
        if len(near) and limit > 0:
            self.screen(pool, items, bounds, limit)
        left = len(items)
        for turn in bounds.argsort():
            limit = top[0][0] * topk.SLACK
            if bounds[turn] > limit:
                break
            self._solve(pool, items[turn], limit, top, counts)
            left -= 1
        counts[_SCREENED] += left

    def _solve(self, pool: Pool, item: int, limit: float, top: tuple[Array, Array], counts: Array) -> None:
        stored = pool.measures
        entries = slice(stored.offsets[item], stored.offsets[item + 1])
        distance = self.distance(stored.points[entries], stored.weights[entries], limit)
        counts[_SOLVED if distance < np.inf else _STOPPED] += 1
        topk.push(*top, distance, pool.start + item)
