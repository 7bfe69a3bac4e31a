"""Cutting a stream of records into segments, and merging the small ones that precede it."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import NamedTuple

import numpy as np

from .. import storage
from ..backends.choice import PLAIN, choose
from ..base.threads import interruptibly, parallel_map
from ..embedding.embedding import Embedding
from ..storage.folder import PathLike
from .records import Records, drained
from .segment import LiveSegment, Segment

SEGMENT_BYTES = 2**27
"""About the most that the points and metadata of a segment of several items take."""

TAIL = 16
"""A segment of fewer items has no search structure."""

RATIO = 4
"""Small segments merge until each is this many times as large as the next."""

SPILLED = 2**20
"""A segment of fewer bytes stays in memory."""

_ALIKE = 1.25
"""One choice of back end serves for items whose mean numbers of points are within this factor."""

_ITEM, _VALUE = 8192, 16
"""The work of a build for `interruptibly`: for each item, which may join a graph, and each stored number."""


class _Plan(NamedTuple):
    """The back end for some items, and how many of them make a segment."""

    backend: str
    capacity: int


_Build = tuple[Records, Embedding, str]
"""The arguments of `Segment.build`."""


class Segmenter:
    """Appends one stream to some `segments`. `embedding` gives the latest, as a stream may add words."""

    def __init__(
        self,
        segments: Sequence[LiveSegment],
        embedding: Callable[[], Embedding],
        backend: str,
        spill: PathLike | None,
    ) -> None:
        self._kept, self._embedding, self._backend, self._spill = list(segments), embedding, backend, spill
        self._is_first = True
        self._choice, self._chosen_for = _Plan(PLAIN, 1), 0.0

    def append(self, incoming: Iterable[Records]) -> tuple[list[LiveSegment], list[LiveSegment]]:
        """The old segments that were not merged, and the new ones."""
        rest = iter(incoming)
        head = list(islice(rest, 2))
        if len(head) == 1 and self._stays_plain(head[0]):  # so a single insert embeds nothing
            builds: Iterable[_Build] = [self._arguments(self._merged(head, 2 * TAIL), PLAIN)]
        else:
            builds = self._cut(chain(drained(head), rest))
        return self._kept, list(parallel_map(self._build, builds))

    def _stays_plain(self, records: Records) -> bool:
        merging = self._merging(len(records), 2**62)
        return (
            len(records) + sum(live.size for live in merging) < TAIL and records.nbytes < SEGMENT_BYTES // 2
        )

    def _cut(self, incoming: Iterable[Records]) -> Iterator[_Build]:
        """`plan` is that of the first `waiting` items, and `load` is how many segments all of them fill."""
        waiting: list[Records] = []
        plan, count, load = self._choice, 0, 0.0
        for records in incoming:
            latest = self._plan(records)
            if waiting and load + min(len(records), plan.capacity - count) / latest.capacity > 1.5:
                yield self._arguments(
                    Records.join(drained(waiting)), plan.backend
                )  # the later items are larger
            if not waiting:
                plan, count, load = latest, 0, 0.0
            waiting.append(records)
            count, load = count + len(records), load + len(records) / latest.capacity
            if count >= plan.capacity:
                joined = self._merged(waiting, plan.capacity)
                count = len(joined) % plan.capacity
                for start in range(0, len(joined) - count, plan.capacity):
                    yield self._arguments(joined.span(start, start + plan.capacity), plan.backend)
                waiting = [joined.span(len(joined) - count, len(joined))] if count else []
                plan, load = latest, count / latest.capacity
        if waiting:
            yield self._arguments(self._merged(waiting, plan.capacity), plan.backend)

    def _plan(self, records: Records) -> _Plan:
        """The back end is chosen from the rows of a sample, and again only if the items change in size."""
        measures, count = records.measures, len(records)
        points = 1 + len(measures.weights) / count
        if not points / _ALIKE <= self._chosen_for <= points * _ALIKE:
            sample = measures if count <= TAIL else measures.take(np.arange(TAIL) * count // TAIL)
            self._choice = _Plan(*choose(self._backend, self._embedding().rows(sample)))
            self._chosen_for = points
        fitting = SEGMENT_BYTES * count // (records.nbytes + 1)
        return _Plan(self._choice.backend, max(1, min(self._choice.capacity, fitting)))

    def _merged(self, parts: list[Records], capacity: int) -> Records:
        """`parts` joined. The first new segment also takes in the small old ones."""
        merging = self._merging(sum(map(len, parts)), capacity) if self._is_first else []
        del self._kept[len(self._kept) - len(merging) :]
        return Records.join([*(live.records() for live in merging), *drained(parts)])

    def _merging(self, count: int, capacity: int) -> list[LiveSegment]:
        """The last old segments that should merge with `count` new items."""
        merging: list[LiveSegment] = []
        room = SEGMENT_BYTES // 2
        for live in reversed(self._kept):
            if (
                live.size >= min(max(TAIL, RATIO * count), capacity // 2)
                or count < capacity < count + live.size
            ):
                break
            room -= live.segment.items.nbytes * live.size // live.segment.count
            if room < 0:
                break
            count += live.size
            merging.insert(0, live)
        return merging

    def _arguments(self, records: Records, backend: str) -> _Build:
        self._is_first = False
        return records, self._embedding(), PLAIN if len(records) < TAIL else backend

    def _build(self, arguments: _Build) -> LiveSegment:
        measures = arguments[0].measures
        segment = interruptibly(
            len(measures) * _ITEM + measures.points.size * _VALUE, Segment.build, *arguments
        )
        if self._spill is not None and segment.items.nbytes + segment.search.nbytes >= SPILLED:
            segment.items = storage.spill(self._spill, segment.items)
            segment.search = storage.spill(self._spill, segment.search)
        return LiveSegment.of(segment)
