"""The words that an index has met, and their vectors."""

from collections.abc import Iterable
from itertools import count
from typing import Any

import numpy as np

from ...domains import OpenVocabulary
from ...errors import reading
from ...measures import Array, Measures
from ...storage import AppendOnlyArray, Parts, Spool
from .vectors import sound_vectors
from .wordlists import pack, unpack


class Lexicon:
    """The words of a line of vocabularies. Each extends the one before, and sees only its own rows."""

    def __init__(self, rows: dict[str, int]) -> None:
        self.rows, self.words = rows, list(rows)
        self.shared: dict[str, Any] = {}
        """What exact searches build from the vectors."""
        self.sound = False
        """Whether the vectors, which may come from a file, have been checked."""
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
    """`size` stored words, then the `unseen` ones that were only read, whose vectors are `extra`."""

    def __init__(
        self, spellings: AppendOnlyArray, vectors: AppendOnlyArray, lexicon: Lexicon | None = None
    ) -> None:
        self.spellings, self.vectors, self.size = spellings, vectors, len(vectors)
        self.unseen: dict[str, int] = {}
        self._lexicon = lexicon

    @classmethod
    def of(cls, words: Iterable[str], vectors: Array) -> "Vocabulary":
        return cls(AppendOnlyArray.of(pack(words)), AppendOnlyArray.of(vectors))

    @classmethod
    def load(cls, parts: Parts, dimension: int) -> "Vocabulary":
        if not parts:
            return cls.of([], np.empty((0, dimension), np.float32))
        if not parts["words"] or {chunk.shape("rows")[1:] for chunk in parts["vectors"]} != {(dimension,)}:
            raise ValueError(f"it lacks its words, or their vectors in {dimension} dimensions")
        return cls(AppendOnlyArray(parts["words"]), AppendOnlyArray(parts["vectors"]))

    def parts(self) -> Parts:
        return {"words": self.spellings.bundles(), "vectors": self.vectors.bundles()}

    def __reduce__(self) -> tuple[Any, ...]:
        return Vocabulary, (self.spellings, self.vectors), {"unseen": self.unseen, "extra": self.extra}

    @property
    def lexicon(self) -> Lexicon:
        if self._lexicon is None:
            with reading("its words"):
                self._lexicon = Lexicon(unpack(self.spellings.array, self.size))
        return self._lexicon

    def table(self) -> Array:
        """The vectors of the stored words."""
        if not self.lexicon.sound:
            with reading("the vectors of its words"):
                sound_vectors(self.vectors.array)
            self.lexicon.sound = True
        return self.vectors.array

    def words(self, rows: Array) -> list[str]:
        stored, unseen = self.lexicon.words, list(self.unseen)
        return [stored[row] if row < self.size else unseen[row - self.size] for row in rows.tolist()]

    def with_unseen(self, words: Iterable[str], vectors: Array) -> "Vocabulary":
        """This vocabulary with further unseen `words`."""
        wider = Vocabulary(self.spellings, self.vectors, self.lexicon)
        wider.unseen = self.unseen | dict(zip(words, count(self.size + len(self.unseen))))
        wider.extra = vectors if self.extra is None else np.concatenate([self.extra, vectors])
        return wider

    def kept(self, spool: Spool | None = None) -> "Vocabulary":
        if self.extra is None:
            return self
        spellings, vectors = self.spellings.append(pack(self.unseen)), self.vectors.append(self.extra, spool)
        return Vocabulary(spellings, vectors, self.lexicon.extended(self.size, self.unseen))

    def pruned(self, stored: Iterable[Measures]) -> tuple["Vocabulary", Array]:
        """The commonest words come first. In the order of first use, they would spell out deleted texts."""
        uses, words = np.zeros(self.size, np.int64), self.lexicon.words
        for measures in stored:
            uses += np.bincount(measures.points, minlength=self.size)
        rows = np.array(sorted(np.flatnonzero(uses).tolist(), key=words.__getitem__), np.int64)
        rows = rows[np.argsort(-uses[rows], kind="stable")]
        return Vocabulary.of(map(words.__getitem__, rows.tolist()), self.table()[rows]), rows
