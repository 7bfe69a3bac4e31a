"""Running the test for drift on the latest items of a state."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from ..measures import Array, Measures
from .drift import THRESHOLD, Drift
from .state import State

WORK = 64
"""At most this many items are embedded again for each that was inserted: O(1) an insert, amortised."""

_SAVED = 4
"""Work that was not needed pays for at most this many regrowths later, so pauses do not come in long runs."""

_BATCH = 32
"""New items are checked once there are this many."""

_SAMPLE, _STRIDE = 256, 8
"""About so many of them are looked at, and one in every so many at least."""


def begun(state: State, sample: Sequence[Measures]) -> Drift | None:
    """The test for trees that were grown on a `sample`, or None if they need none."""
    if not state.grown().has_cells:
        return None
    stride = -(-sum(map(len, sample)) // _SAMPLE)
    parts = [part.take(np.arange(0, len(part), stride)) for part in sample]
    return Drift.since(state.grown().coarseness(Measures.join(parts)), THRESHOLD)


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
    return Drift.since(np.concatenate([*_coarseness(state, 0, count, -(-count // _SAMPLE))]), threshold)


def _after_latest(drift: Drift, state: State, count: int) -> Drift:
    """The test after the latest `count` items. None is looked at once it has noticed drift."""
    stride = min(-(-count // _SAMPLE), _STRIDE)
    runs = _coarseness(state, max(len(state) - count, 0), len(state), stride)
    while not drift.noticed and (coarseness := next(runs, None)) is not None:
        drift = drift.after(coarseness)
    return drift


def _coarseness(state: State, start: int, stop: int, stride: int) -> Iterator[Array]:
    """Of about one in `stride` of the live items from `start` to `stop`, segment by segment."""
    rng = np.random.default_rng(state.inserted)
    for run in state.segments:
        low, high = max(start, 0), min(stop, run.size)
        if low < high:
            places = np.arange(low, high, stride)
            places = np.minimum(places + rng.integers(stride, size=len(places)), high - 1)
            yield state.grown().coarseness(run.segment.measures.take(np.flatnonzero(run.alive)[places]))
        start, stop = start - run.size, stop - run.size
