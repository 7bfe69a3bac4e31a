"""The trees that words climb. An edge is named by a 64-bit key, the same in every segment and shard.

One tree follows spelling: a word hangs from its stem, and that from the stem's first letters, which join
the forms of a word in any language. The others are the first few of the index's own, which join words of
like meaning. There a question's word climbs one edge, that of its smallest cluster: those above it are so
crowded that they would take most of the time and hardly change the order.
"""

import re
from collections.abc import Iterator
from itertools import chain
from struct import Struct
from typing import Any
from unicodedata import normalize

import numpy as np
from xxhash import xxh3_64_intdigest

from ..base.lazy import lazy
from ..measures import Array
from ..spaces.documents.space import Documents
from ..spaces.documents.vocabulary import Vocabulary
from ..trees.family import Forest
from .formula import SPELLING_EDGES

TREES = 2
"""The most of the index's trees that are used."""

PREFIX_LETTERS = 5

_REMEMBERED = 2**16

_ACCENTS = re.compile("[\u0300-\u036f]")

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
"""2⁶⁴ over the golden ratio. Its multiples are spread as evenly as hashes, and being odd, they all differ."""


class WordTrees:
    """`attachments` has the node of each stored word in each tree of `forest`, if the index has one."""

    def __init__(
        self, space: Documents, vocabulary: Vocabulary, forest: Forest | None, attachments: Array | None
    ) -> None:
        self.space, self.vocabulary, self._forest = space, vocabulary, forest
        self._attachments = (
            np.empty((vocabulary.size, 0), np.int32) if attachments is None else attachments[:, :TREES]
        )
        parent = forest.tree.parent if forest else np.empty(0, np.int32)
        self._parent = np.append(parent, -1)
        self._node_keys = np.arange(1, len(parent) + 2, dtype=np.uint64) * _GOLDEN * (self._parent >= 0)
        """A root has no edge, and so the key 0. So has the node −1, which stands for none."""
        self._row = Struct(f"{SPELLING_EDGES + self._attachments.shape[1]}Q")
        self._climbed: dict[str, Any] = {}
        """The rows of keys, as bytes, of words that were lately asked."""

    def climbed(self, words: list[str]) -> tuple[Array, list[str]]:
        """The keys of the edges that each word of a question climbs, a row each; and those with no vector."""
        rows: list[Any] = list(map(self._climbed.get, words))
        dropped: list[str] = []
        if None in rows:
            new = {word: place for place, word in enumerate(words) if rows[place] is None}
            nodes, dropped = self._nodes(list(new))
            if len(self._climbed) > _REMEMBERED:
                self._climbed.clear()
            for (word, place), keys, own in zip(new.items(), self._spelling(list(new)), nodes, strict=True):
                rows[place] = self._row.pack(*keys, *map(self._node_keys.item, own))
                if not dropped:
                    self._climbed[word] = rows[place]
        return np.ndarray((len(words), self._row.size // 8), np.uint64, bytearray().join(rows)), dropped

    def above(self, rows: Array) -> tuple[Array, Array]:
        """All the edges above the words at `rows`, as pairs of a place in `rows` and a key.

        The edges of spelling come first, word by word. No pair comes twice.
        """
        nodes = self._of_rows[rows].ravel()
        places = np.arange(len(rows), dtype=np.int32)
        climbing = places.repeat(self._attachments.shape[1])
        spelling = np.fromiter(chain.from_iterable(self._spelling(self.vocabulary.words(rows))), np.uint64)
        every, keys = [places.repeat(SPELLING_EDGES)], [spelling]
        while (below_root := self._parent[nodes] >= 0).any():
            climbing, nodes = climbing[below_root], nodes[below_root]
            every.append(climbing)
            keys.append(self._node_keys[nodes])
            nodes = self._parent[nodes]
        return np.concatenate(every), np.concatenate(keys)

    @lazy
    def _of_rows(self) -> Array:
        """The nodes of the stored words, and then of those that were only read."""
        if not self.vocabulary.unseen:
            return self._attachments
        return np.concatenate([self._attachments, self._placed(self.vocabulary.extra)])

    def _placed(self, vectors: Any) -> Array:
        if self._forest is None or not len(vectors):
            return np.empty((len(vectors), 0), np.int32)
        return self._forest.place(vectors).attachments[:, :TREES]

    def _spelling(self, words: list[str]) -> Iterator[tuple[int, int, int]]:
        """The keys of each word, of its stem and of its prefix, in which accents do not count."""
        for word, stem in zip(words, self.space.stems(words), strict=True):
            plain = stem if stem.isascii() else normalize("NFC", _ACCENTS.sub("", normalize("NFD", stem)))
            yield (
                xxh3_64_intdigest(f"w{word}".encode("utf-8", "surrogatepass")),
                xxh3_64_intdigest(f"s{stem}".encode("utf-8", "surrogatepass")),
                xxh3_64_intdigest(f"p{plain[:PREFIX_LETTERS]}".encode("utf-8", "surrogatepass")),
            )

    def _nodes(self, words: list[str]) -> tuple[list[list[int]], list[str]]:
        """The node of each word in each tree, or −1 for those without a vector, which are also listed."""
        size, row_of = self.vocabulary.size, self.vocabulary.lexicon.rows.get
        none = [-1] * self._attachments.shape[1]
        nodes: list[list[int]] = []
        unseen = {}
        for word in words:
            if (row := row_of(word, size)) >= size:
                unseen[word] = len(nodes)
            nodes.append(self._attachments[row].tolist() if row < size else none)
        if unseen:
            found, vectors = self.space.lookup(list(unseen))
            for word, own in zip(found, self._placed(vectors).tolist(), strict=True):
                nodes[unseen.pop(word)] = own
        return nodes, list(unseen)
