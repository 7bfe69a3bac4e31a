"""The words that an index has met, and their vectors."""

from collections.abc import Callable, Iterable, Mapping
from itertools import count
from typing import Any, NamedTuple

import numpy as np

from ...base.checks import whole_number
from ...base.rows import Fields
from ...base.threads import in_this_thread
from ...domains import OpenVocabulary
from ...errors import StorageError, reading
from ...measures import Array, Measures
from ...storage import AppendOnlyArray, Parts, Spool
from .interning import HashedWords, hashed
from .wordlists import pack, unpack


class Lookup(NamedTuple):
    """`find` gives those of some words that have a vector, and the vectors."""

    find: Callable[[list[str]], tuple[list[str], Array]]
    dimension: int


_BLOCK = 4096
"""So many words are looked up at a time."""

_HASHED = 7 / 8
"""The table for reading strings is made again when it has less than this share of the words."""


class Lexicon:
    """The words of a line of vocabularies. Each extends the one before, and sees only its own rows."""

    def __init__(self, rows: dict[str, int]) -> None:
        self.rows, self.words = rows, list(rows)
        self.shared: dict[str, Any] = {}
        """What exact searches build from the vectors."""
        self.hashed: HashedWords | None = None
        """Its first words, for `Vocabulary.hashed`."""
        self._heirs: dict[int, object] = {}

    def extended(self, size: int, words: Iterable[str]) -> "Lexicon":
        """Add `words` after the first `size`: in place for the first to ask, in a copy for any other."""
        claim = object()
        first = self._heirs.setdefault(size, claim) is claim
        lexicon = self if first else Lexicon(dict(zip(self.words[:size], count())))
        lexicon.words += words
        lexicon.rows.update(zip(words, count(size)))
        return lexicon


class Vocabulary(OpenVocabulary):
    """`size` stored words, then the `unseen` ones that were only read, whose vectors are `extra`.

    Only the words are saved. Their vectors are looked up again when they are first needed.
    """

    def __init__(
        self,
        spellings: AppendOnlyArray,
        size: int,
        lookup: Lookup,
        vectors: AppendOnlyArray,
        lexicon: Lexicon | None = None,
    ) -> None:
        """`vectors` are those of the first words: of all, unless the vocabulary was loaded."""
        self.spellings, self.size = spellings, size
        self.unseen: dict[str, int] = {}
        self._lookup, self._vectors, self._lexicon = lookup, vectors, lexicon

    @classmethod
    def load(cls, traits: Mapping[str, Any], parts: Parts, lookup: Lookup) -> "Vocabulary":
        """Format 1 also has the vectors, and gives the shape of the table only by theirs."""
        dimension = lookup.dimension
        none = AppendOnlyArray.of(np.empty((0, dimension), np.float32))
        if not parts:
            return cls(AppendOnlyArray.of(pack([])), 0, lookup, none)
        if "vectors" in parts:
            shape = [len(AppendOnlyArray(parts["vectors"])), parts["vectors"][0].shape("rows")[1]]
        else:
            shape = traits["shape"]
        if not parts["words"] or shape[1] != dimension:
            raise ValueError(f"it lacks its words, or they had vectors of other than {dimension} dimensions")
        return cls(
            AppendOnlyArray(parts["words"]), whole_number("its count of words", shape[0], 0), lookup, none
        )

    @property
    def traits(self) -> Mapping[str, Any]:  # type: ignore[override]
        """The shape of the `table`."""
        return {"shape": [self.size, self._lookup.dimension]}

    def parts(self) -> Parts:
        return {"words": self.spellings.bundles()}

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_lexicon": None}

    @property
    def lexicon(self) -> Lexicon:
        if self._lexicon is None:
            with reading("its words"):
                self._lexicon = Lexicon(unpack(self.spellings.array, self.size))
        return self._lexicon

    def hashed(self) -> Fields:
        """`HashedWords` of the stored words, but for some of the latest."""
        lexicon = self.lexicon
        if lexicon.hashed is None or lexicon.hashed.known < _HASHED * self.size:
            lexicon.hashed = hashed(self.spellings.array, self.size)
        packed, slots, known = lexicon.hashed
        return packed, slots, min(known, self.size)

    def table(self) -> Array:
        """The vectors of the stored words."""
        known = self._vectors
        if len(known) < self.size:
            words = self.lexicon.words[len(known) : self.size]
            vectors = self._looked_up(words)
            self._vectors = known = known.append(vectors) if len(known) else AppendOnlyArray.of(vectors)
        return known.array

    def _looked_up(self, words: list[str]) -> Array:
        vectors = np.empty((len(words), self._lookup.dimension), np.float32)
        for start in range(0, len(words), _BLOCK):
            block = words[start : start + _BLOCK]
            found, own = in_this_thread(self._lookup.find, block)
            if len(found) < len(block):
                raise StorageError("the saved index is damaged: one of its words has no vector")
            vectors[start : start + _BLOCK] = own
        return vectors

    def words(self, rows: Array) -> list[str]:
        stored, unseen = self.lexicon.words, list(self.unseen)
        return [stored[row] if row < self.size else unseen[row - self.size] for row in rows.tolist()]

    def with_unseen(self, words: Iterable[str], vectors: Array) -> "Vocabulary":
        """This vocabulary with further unseen `words`."""
        wider = Vocabulary(self.spellings, self.size, self._lookup, self._vectors, self.lexicon)
        wider.unseen = self.unseen | dict(zip(words, count(self.size + len(self.unseen))))
        wider.extra = vectors if self.extra is None else np.concatenate([self.extra, vectors])
        return wider

    def kept(self, spool: Spool | None = None) -> "Vocabulary":
        if self.extra is None:
            return self
        spellings, vectors = self.spellings.append(pack(self.unseen)), self._vectors
        if len(vectors) == self.size:
            vectors = vectors.append(self.extra, spool)
        lexicon = self.lexicon.extended(self.size, self.unseen)
        return Vocabulary(spellings, self.size + len(self.unseen), self._lookup, vectors, lexicon)

    def pruned(self, stored: Iterable[Measures]) -> tuple["Vocabulary", Array]:
        """The commonest words come first. In the order of first use, they would spell out deleted texts."""
        uses, words = np.zeros(self.size, np.int64), self.lexicon.words
        for measures in stored:
            uses += np.bincount(measures.points, minlength=self.size)
        rows = np.array(sorted(np.flatnonzero(uses).tolist(), key=words.__getitem__), np.int64)
        rows = rows[np.argsort(-uses[rows], kind="stable")]
        spellings = AppendOnlyArray.of(pack(map(words.__getitem__, rows.tolist())))
        known = self._vectors.array
        vectors = AppendOnlyArray.of(known[rows if len(known) == self.size else rows[:0]])
        return Vocabulary(spellings, len(rows), self._lookup, vectors), rows
