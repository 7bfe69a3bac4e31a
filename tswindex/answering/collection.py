"""The documents of an index as kernels take them: blocks of postings, with what is deleted marked."""

from collections.abc import Iterable
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numba.typed import List

from ..base.jit import jit
from ..measures import Array
from .postings import START, TOTAL, Postings, find
from .smoothing import STEMS


class Block(NamedTuple):
    postings: Postings
    start: int
    """The position of its first document."""
    alive: Array
    live: Array
    """For each list, 0 until it is first asked for, then 1 + its living documents and 1 + their counts.
    It has no rows if nothing is deleted.
    """


class Collection:
    """Documents in blocks, given the postings of each block and whether each document is `alive`."""

    def __init__(self, blocks: Iterable[Postings], alive: Array) -> None:
        self.blocks: Any = None
        """A list that kernels take whole, or None if there are no documents."""
        self.size, self.length, start = 0, 0.0, 0
        """How many documents are alive, and how many words they have."""
        self.alive = alive
        for postings in blocks:
            own = alive[start : start + len(postings.lengths)]
            size = int(np.count_nonzero(own))
            live = np.zeros((0 if size == len(own) else len(postings.lists), 2), np.uint32)
            self._add(Block(postings, start, own, live))
            self.size += size
            self.length += float(postings.lengths.sum(where=own, dtype=np.float64))
            start += len(own)
        self.mean_length = self.length / self.size if self.size else 1.0

    def _add(self, block: Block) -> None:
        if self.blocks is None:
            self.blocks = _list_of(block)
        else:
            _append(self.blocks, block)

    def frequencies(self, keys: Array) -> Array:
        """For each of the (words, edges) `keys`, n(e) and c(e) among the living documents."""
        return frequencies_in(self.blocks, keys) if self.size else np.zeros((*keys.shape, 2), np.int64)

    def signatures(self, positions: Array) -> list[bytes]:
        if not len(positions):
            return []
        entries, offsets = signatures_at(self.blocks, positions)
        return [entries[start:stop].tobytes() for start, stop in pairwise(offsets.tolist())]


@jit
def _list_of(block: Block) -> Any:
    """The list's own methods would be compiled anew in each process, but these two kernels are cached."""
    blocks = List()
    blocks.append(block)
    return blocks


@jit
def _append(blocks: Any, block: Block) -> None:
    blocks.append(block)


@jit
def frequencies_in(blocks: Any, keys: Array) -> Array:
    frequencies = np.zeros((keys.shape[0], keys.shape[1], 2), np.int64)
    for block in blocks:
        _add_frequencies(block, keys, frequencies)
    return frequencies


@jit(allocates=False)
def _add_frequencies(block: Block, keys: Array, frequencies: Array) -> None:
    for word in range(keys.shape[0]):
        for edge in range(keys.shape[1]):
            number = find(block.postings, keys[word, edge])
            if number >= 0:
                having, occurrences = _living(block, number)
                frequencies[word, edge, 0] += having
                frequencies[word, edge, 1] += occurrences


@jit(inline=True, allocates=False)
def _living(block: Block, number: int) -> tuple[np.int64, np.int64]:
    """Threads may count one list at once, and write the same numbers."""
    postings, live = block.postings, block.live
    first, stop = np.int64(postings.lists[number, START]), np.int64(postings.lists[number + 1, START])
    if len(live) == 0:
        return stop - first, np.int64(postings.lists[number, TOTAL])
    having, occurrences = np.int64(live[number, 0]), np.int64(live[number, 1])
    if having == 0 or occurrences == 0:
        having = occurrences = np.int64(1)
        for entry in range(first, stop):
            alive = block.alive[postings.items[entry]]
            having += alive
            occurrences += alive * postings.counts[entry]
        live[number, 0], live[number, 1] = having, occurrences
    return having - 1, occurrences - 1


@jit
def signatures_at(blocks: Any, positions: Array) -> tuple[Array, Array]:
    """Their entries and offsets. Each is copied to a row of its own, and then the rows are closed up."""
    entries, offsets = np.empty(len(positions) * STEMS, np.uint32), np.zeros(len(positions) + 1, np.int64)
    for block in blocks:
        stored, starts = block.postings.signatures, block.postings.signature_offsets
        for hit in range(len(positions)):
            item = positions[hit] - block.start
            if 0 <= item < len(block.alive):
                offsets[hit + 1] = starts[item + 1] - starts[item]
                _copy(stored, starts[item], entries, hit * STEMS, offsets[hit + 1])
    for hit in range(len(positions)):
        _copy(entries, hit * STEMS, entries, offsets[hit], offsets[hit + 1])
        offsets[hit + 1] += offsets[hit]
    return entries[: offsets[-1]], offsets


@jit(inline=True, allocates=False)
def _copy(source: Array, first: int, target: Array, start: int, size: int) -> None:
    for step in range(size):
        target[np.uint64(start + step)] = source[np.uint64(first + step)]
