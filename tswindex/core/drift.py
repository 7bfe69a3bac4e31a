"""Noticing that the trees resolve new items poorly, by Page's CUSUM test (Biometrika, 1954).

An item is poorly resolved if its `Embedding.coarseness` is above a limit. With x = 1 for such an item and 0
for any other, S ← max(0, S + x − allowance) stays low while they are no more common than they were among the
items that the trees were grown on, and rises steadily once they are.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from ..measures import Array, Measures
from .state import Drift, State

THRESHOLD = 24
"""The sum at which new trees are called for, unless the last ones did not help."""

WORK = 64
"""At most this many items are embedded again for each that was inserted: O(1) an insert, amortised."""

_SAVED = 4
"""Work that was not needed pays for at most this many regrowths later, so that few pauses come in a row."""

_MULTIPLES = 2, 16
"""The limits, as multiples of the median. Few items pass the second, so a rare kind shows there."""

_LEAST_MEDIAN = 0.02
"""Finer cells than this, for the radius of an item, rank no better."""

_BATCH = 32
"""New items are checked once there are this many."""

_SAMPLE, _STRIDE = 256, 8
"""About so many of them are looked at, and one in every so many at least."""


def baseline(usual: Array, threshold: float) -> Drift:
    """A new test, from the coarseness of some items that the trees were grown on."""
    median = np.median(usual[usual > 0]) if usual.any() else 0.0
    limits = np.multiply(_MULTIPLES, max(min(median, 1e100), _LEAST_MEDIAN))
    shares = ((usual > limits[:, None]).sum(axis=1) + 1) / (len(usual) + 2)
    allowances = np.minimum(2 * shares, (1 + shares) / 2)
    return Drift(limits.tolist(), allowances.tolist(), [0.0] * len(limits), threshold)


def advanced(drift: Drift, coarseness: Array) -> Drift:
    """The test after further items, in their order. It stops at the greatest sum if that is noticed."""
    steps = (coarseness[:, None] > drift.limits) - np.array(drift.allowances)
    totals = np.vstack([drift.sums, steps]).cumsum(axis=0)
    sums = totals - np.minimum.accumulate(np.minimum(totals, 0))
    return replace(drift, sums=(sums.max(axis=0) if sums.max() >= drift.threshold else sums[-1]).tolist())


def begun(state: State, sample: Sequence[Measures]) -> State:
    """`state`, whose trees were grown on a `sample` that is not stored, with a test if they need one."""
    if not state.grown().has_cells:
        return state
    stride = -(-sum(map(len, sample)) // _SAMPLE)
    parts = [part.take(np.arange(0, len(part), stride)) for part in sample]
    return replace(state, drift=baseline(state.grown().coarseness(Measures.join(parts)), THRESHOLD))


def updated(state: State) -> State:
    """`state` with its new items checked, if there are enough of them."""
    unchecked = state.added - state.checked
    if unchecked < _BATCH or not state.grown().has_cells:
        return state
    drift = _after_latest(state.drift or _from_oldest(state, THRESHOLD), state, unchecked)
    return replace(state, drift=drift, checked=state.added)


def calls_for_trees(state: State) -> bool:
    if state.fixed or state.drift is None or not state.drift.noticed:
        return False
    return state.regrown + len(state) <= WORK * state.inserted


def restarted(state: State, before: State) -> State:
    """`state`, whose trees were grown for the drift that was noticed `before`, with a new test.

    If these trees do no better for the latest items, the test waits for twice as many.
    """
    assert before.drift is not None
    drift = _after_latest(_from_oldest(state, before.drift.threshold / 2), state, before.added)
    threshold = 2 * before.drift.threshold if drift.noticed else THRESHOLD
    drift = replace(drift, sums=[0.0] * len(drift.sums), threshold=threshold)
    spent = max(state.regrown, WORK * state.inserted - _SAVED * len(state))
    return replace(state, drift=drift, regrown=spent + len(state))


def _from_oldest(state: State, threshold: float) -> Drift:
    """The test, from those of the stored items that the trees were grown on."""
    count = min(max(len(state) - state.added, _BATCH), len(state))
    return baseline(np.concatenate([*_coarseness(state, 0, count, -(-count // _SAMPLE))]), threshold)


def _after_latest(drift: Drift, state: State, count: int) -> Drift:
    """The test after the latest `count` items. None is looked at once it has noticed drift."""
    stride = min(-(-count // _SAMPLE), _STRIDE)
    by_segment = _coarseness(state, max(len(state) - count, 0), len(state), stride)
    while not drift.noticed and (coarseness := next(by_segment, None)) is not None:
        drift = advanced(drift, coarseness)
    return drift


def _coarseness(state: State, start: int, stop: int, stride: int) -> Iterator[Array]:
    """Of about one in `stride` of the live items from `start` to `stop`, segment by segment."""
    rng = np.random.default_rng(state.inserted)
    for live in state.segments:
        low, high = max(start, 0), min(stop, live.size)
        if low < high:
            chosen = np.arange(low, high, stride)
            chosen = np.minimum(chosen + rng.integers(stride, size=len(chosen)), high - 1)
            yield state.grown().coarseness(live.segment.measures.take(np.flatnonzero(live.alive)[chosen]))
        start, stop = start - live.size, stop - live.size
