"""Dropping from a state what only deleted items needed."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ..domains import OpenVocabulary
from ..measures import Array, Measures
from ..spaces.weighted import OpenVocabularySpace, tally
from .records import Records
from .state import State


class Stored:
    """The live items of a `state`, segment by segment, on the `rows` of its vocabulary that remain."""

    def __init__(self, state: State, rows: Array | None) -> None:
        self._segments, self._numbers = state.segments, None
        if rows is not None:
            self._numbers = np.zeros(rows.max(initial=0) + 1, np.int32)
            self._numbers[rows] = np.arange(len(rows))

    def __iter__(self) -> Iterator[Measures]:
        return (self._renumbered(run.measures()) for run in self._segments)

    def records(self) -> Iterator[Records]:
        every = (run.records() for run in self._segments)
        return (replace(records, measures=self._renumbered(records.measures)) for records in every)

    def _renumbered(self, measures: Measures) -> Measures:
        if self._numbers is None:
            return measures
        return tally(self._numbers[measures.points], measures.weights, measures.offsets)[0]


def pruned(state: State, erasing: bool = False) -> tuple[State, Stored]:
    """`state` without the words that no item uses; and its items, which leave it, to be appended again."""
    space, domain, embedding, rows = state.space, state.domain, state.embedding, None
    if isinstance(domain, OpenVocabulary) and isinstance(space, OpenVocabularySpace):
        domain, rows = domain.pruned(run.measures() for run in state.segments)
        space = space if state.sampled else space.pruned(state.domain, domain, erasing)
        embedding = embedding and embedding.pruned(rows)
    emptied = replace(state, space=space, domain=domain, embedding=embedding, segments=(), dropped=0)
    return emptied, Stored(state, rows)


def concealed(next_id: int, harmless: int) -> int:
    """The next default id: never lower than it was, and no clue to a deleted id.

    Up to `harmless` it follows from the stored ids or the count of inserts. Above, it becomes a power of ten.
    """
    return next_id if next_id <= harmless else 10 ** len(str(next_id - 1))
