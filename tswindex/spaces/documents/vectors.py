"""Where the vectors of words come from."""

import os
from collections.abc import Iterable, Mapping
from itertools import compress, repeat
from typing import Any, ClassVar

import numpy as np

from ...base.lazy import lazy
from ...errors import reading
from ...measures import Array
from ...storage import Bundle
from .wordlists import pack, unpack

MAX_COORDINATE = 1e18
"""Squares of larger numbers could overflow float32."""


class WordTable:
    """A vector for each listed word, and none for any other. Nothing is read until a word is looked up."""

    name: ClassVar[str] = "table"
    spells: ClassVar[bool] = False
    """Does it make a vector for a word that it does not list?"""

    def __init__(self, bundle: Bundle) -> None:
        self.bundle = bundle
        self.size, self.dimension = bundle.shape("vectors")

    @classmethod
    def of(cls, words: list[str], vectors: Array) -> "WordTable":
        return cls(Bundle({"words": pack(words), "vectors": vectors}))

    @lazy
    def rows(self) -> dict[str, int]:
        with reading("its word vectors"):
            return unpack(self.bundle["words"], self.size)

    @lazy
    def vectors(self) -> Array:
        with reading("its word vectors"):
            return sound_vectors(self.bundle["vectors"])

    def lookup(self, words: list[str], normalize: bool) -> tuple[list[str], Array]:
        """Those of `words` that have a vector, and the vectors, in float32. Zero has no direction to keep."""
        rows = np.fromiter(map(self.rows.get, words, repeat(-1)), np.int64, len(words))
        found = rows >= 0
        vectors = self.vectors[rows[found]] if found.any() else np.empty((0, self.dimension))
        if normalize:
            norms = np.sqrt(np.einsum("ij,ij->i", vectors, vectors, dtype=np.float64))
            found[found] = norms > 0
            vectors = vectors[norms > 0] / norms[norms > 0, None]
        return list(compress(words, found.tolist())), vectors.astype(np.float32, copy=False)

    def columns(self, words: Iterable[str]) -> tuple[list[int], int]:
        """A number for each of `words`, which have vectors, that no other word has; and a bound on them."""
        return [self.rows[word] for word in words], self.size


def sound_vectors(vectors: Array) -> Array:
    """Stored `vectors`, if kernels can safely take them."""
    if (
        vectors.dtype != np.float32
        or not max(vectors.max(initial=0), -vectors.min(initial=0)) <= MAX_COORDINATE
    ):
        raise ValueError(f"the vectors are not all float32, finite and at most {MAX_COORDINATE}")
    return vectors


def read_table(vectors: Any, encoding: str) -> WordTable:
    """A checked copy of a file of vectors, a gensim `KeyedVectors` or a mapping."""
    if isinstance(vectors, str | os.PathLike):
        from ...formats.vectors import read_vectors

        words, table = read_vectors(vectors, encoding)
    elif hasattr(vectors, "index_to_key"):
        rows = [row for row, word in enumerate(vectors.index_to_key) if word is not None]  # None: a repeat
        words = [vectors.index_to_key[row] for row in rows]
        table = np.asarray(vectors.vectors)[rows].astype(np.float32, copy=False)
    elif isinstance(vectors, Mapping):
        words, table = list(vectors), _stacked(vectors)
    else:
        raise TypeError(
            f"vectors is a {type(vectors).__name__}; it must be a model's name, a path, "
            "a gensim KeyedVectors, a mapping from words to vectors, or None for the default model"
        )
    if not table.size:
        raise ValueError("vectors is empty; it must give at least one word a vector")
    for word in words:
        if not isinstance(word, str):
            raise TypeError(f"vectors has the key {word!r}; words must be strings")
    largest = np.maximum(table.max(axis=1), -table.min(axis=1))
    for row in np.flatnonzero(~(largest <= MAX_COORDINATE))[:1]:
        raise ValueError(
            f"the vector of {words[row]!r} has a coordinate of size {largest[row]}; "
            f"they must be finite and at most {MAX_COORDINATE}"
        )
    return WordTable.of(words, table)


def _stacked(vectors: Mapping[Any, Any]) -> Array:
    dimension = np.size(next(iter(vectors.values()), ()))
    table = np.empty((len(vectors), dimension), np.float32)
    with np.errstate(over="ignore"):
        for row, (word, value) in enumerate(vectors.items()):
            vector = np.asarray(value)
            if vector.shape != (dimension,) or vector.dtype.kind not in "biuf":
                raise ValueError(
                    f"the vector of {word!r} is {vector.dtype} of shape {vector.shape}; "
                    f"each must be a row of {dimension} numbers"
                )
            table[row] = vector
    return table
