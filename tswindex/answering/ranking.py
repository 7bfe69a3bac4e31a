"""From a question to its nearest documents: the weights of its edges, the scan, and smoothing."""

import threading
from typing import Any, NamedTuple

import numpy as np

from ..base.jit import jit
from ..base.threads import interruptibly
from ..measures import Array
from .collection import Collection, frequencies_in, signatures_at
from .formula import edge_weights
from .postings import BLOCK
from .scan import WeightedEdges, nearest
from .smoothing import HASHES, HITS, smooth_hits
from .trees import WordTrees

_PAIRS, _HIT = 16, 8
"""For `interruptibly`: so many pairs of a word and a document are a unit of work, and a hit so many units."""

_FEW = 64
"""If a filter allows fewer than one document in so many, looking those up beats reading the lists."""

_OWN, _MANY = np.empty((0, 0, 2), np.int64), np.empty(0, np.int64)


class _Scratch(threading.local):
    """A thread keeps these, since zeroing them would take longer than a question. Kernels leave them at 0."""

    def __init__(self) -> None:
        self.arrays = np.zeros(BLOCK), np.zeros(BLOCK + 1, np.uint16), np.zeros(HASHES, np.uint16)


_scratch = _Scratch()


class Question(NamedTuple):
    words: list[str]
    masses: Array
    keys: Array
    """For each word, those of the edges that it climbs."""
    dropped: list[str]
    """The words without a vector, which climb only the tree of spelling."""

    @classmethod
    def read(cls, item: Any, trees: WordTrees) -> "Question":
        masses = trees.space.question(item, trees.vocabulary)
        words = list(masses)
        return cls(words, np.array([*masses.values()], np.float64), *trees.climbed(words))


class Statistics(NamedTuple):
    """What the ranking needs to know of all the documents."""

    frequencies: Array
    """`Collection.frequencies` for one question; or empty, for those of the collection that is searched."""
    documents: int
    mean_length: float


def ranked(
    collection: Collection,
    question: Question,
    allowed: Array,
    k: int,
    whole: Statistics | None = None,
    smooth: bool = True,
) -> tuple[Array, Array]:
    """The positions and distances of the first `k` hits among those `allowed`, which are `k` or more.

    `whole` are the statistics to rank by, if they are not the collection's own. A shard does not `smooth`.
    """
    if not k:
        return np.empty(0, np.int64), np.empty(0)
    statistics = tuple(whole) if whole else (_OWN, collection.size, collection.mean_length)
    work = len(question.words) * collection.size // _PAIRS + k * _HIT
    are_few = allowed is not collection.alive and np.count_nonzero(allowed) * _FEW < len(allowed)
    asked, among = (question.keys, question.masses), (allowed, allowed.nonzero()[0] if are_few else _MANY)
    return interruptibly(work, _with_scratch, collection.blocks, asked, statistics, among, k, smooth)


def _with_scratch(*arguments: Any) -> tuple[Array, Array]:
    """That of the thread which does the work, since after an interrupt its caller may ask again."""
    return _ranked(*arguments, _scratch.arrays)  # type: ignore[call-arg]


@jit
def _ranked(
    blocks: Any,
    question: tuple[Array, Array],
    statistics: Any,
    among: tuple[Array, Array],
    k: int,
    smooth: bool,
    scratch: Any,
) -> tuple[Array, Array]:
    """One call with plain tuples, since handing over `blocks` or a named tuple takes several microseconds."""
    keys, masses = question
    allowed, few = among
    frequencies, documents, mean_length = statistics
    scores, items, slots = scratch
    if len(frequencies) == 0:
        frequencies = frequencies_in(blocks, keys)
    edges = WeightedEdges(keys, edge_weights(keys, masses, frequencies, documents), mean_length)
    positions, distances = nearest(blocks, edges, allowed, few, max(k, HITS), scores, items)
    if smooth:
        entries, offsets = signatures_at(blocks, positions[:HITS])
        smooth_hits(distances, positions, entries, offsets, slots)
    return positions[:k], distances[:k].copy()
