"""Noticing that the trees resolve new items poorly, by Page's CUSUM test (Biometrika, 1954).

An item is poorly resolved if its `Embedding.coarseness` is above a limit. With x = 1 for such an item and 0
for any other, S ← max(0, S + x − allowance) stays low while they are no more common than they were among the
items that the trees were grown on, and rises steadily once they are.
"""

from dataclasses import dataclass, replace

import numpy as np

from ..measures import Array

THRESHOLD = 24
"""The sum at which new trees are called for, unless the last ones did not help."""

_MULTIPLES = 2, 16
"""The limits, as multiples of the median. Few items pass the second, so a rare kind shows there."""

_LEAST_MEDIAN = 0.02
"""Finer cells than this, for the radius of an item, rank no better."""


@dataclass(frozen=True, slots=True)
class Drift:
    """One test for each of the limits."""

    limits: list[float]
    allowances: list[float]
    sums: list[float]
    threshold: float

    def __post_init__(self) -> None:
        if np.array([self.limits, self.allowances, self.sums], float).shape != (3, len(_MULTIPLES)):
            raise ValueError("the test for drift needs a limit, an allowance and a sum for each multiple")
        if not self.threshold > 0:
            raise ValueError(f"the threshold of the test for drift is {self.threshold}")

    @classmethod
    def since(cls, usual: Array, threshold: float) -> "Drift":
        """Begin, from the coarseness of some items that the trees were grown on."""
        median = np.median(usual[usual > 0]) if usual.any() else 0.0
        limits = np.multiply(_MULTIPLES, max(min(median, 1e100), _LEAST_MEDIAN))
        shares = ((usual > limits[:, None]).sum(axis=1) + 1) / (len(usual) + 2)
        allowances = np.minimum(2 * shares, (1 + shares) / 2)
        return cls(limits.tolist(), allowances.tolist(), [0.0] * len(limits), threshold)

    @property
    def noticed(self) -> bool:
        """Once true, it stays so."""
        return max(self.sums) >= self.threshold

    def after(self, coarseness: Array) -> "Drift":
        """The test after further items, in their order. It stops at the greatest sum if that is noticed."""
        steps = (coarseness[:, None] > self.limits) - np.array(self.allowances)
        totals = np.vstack([self.sums, steps]).cumsum(axis=0)
        sums = totals - np.minimum.accumulate(np.minimum(totals, 0))
        return replace(self, sums=(sums.max(axis=0) if sums.max() >= self.threshold else sums[-1]).tolist())
