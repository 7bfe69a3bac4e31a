"""The default word vectors: every word is spelt from the pieces in a language model's token table."""

import unicodedata
from collections.abc import Iterable
from hashlib import shake_128
from itertools import repeat
from pathlib import Path
from typing import Any

import numpy as np
from xxhash import xxh3_64_intdigest

from ...base.jit import jit
from ...base.lazy import lazy
from ...measures import Array
from .trie import spell, trie_of
from .vectors import WordTable

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
REVISION = "1110a243fdf4706b3f48f1d95db1a4f5529b4d41"

LONGEST_WORD = 64
"""Anything longer is data, not a word, and is not spelt."""

_SLOTS, _PROBES = 2**17, 128
"""So 100,000 words that are not pieces each find a slot of their own, but for a chance below 1e-10."""

_OWN_SHARE = 0.25
"""The length of the part that is seeded from a word's text, relative to the sum of its pieces."""


class PieceTable(WordTable):
    """A word that is one piece has that piece's vector. Any other has Σ_i piece_i / √i, plus a random vector
    seeded from its text, so that no two words coincide. One that cannot be spelt has only the random vector.
    """

    name = "pieces"
    spells = True

    def lookup(self, words: list[str], normalize: bool) -> tuple[list[str], Array]:
        size = (self.dimension + 7) // 8
        bits = b"".join([shake_128(word.encode("utf-8", "surrogatepass")).digest(size) for word in words])
        return words, _compose(self.vectors, *self.spellings(words), bits, normalize)

    def columns(self, words: Iterable[str]) -> tuple[list[int], int]:
        """A word that is no piece takes the first free slot from its hash on, and keeps it."""
        found = [self.rows[word] if word in self.rows else self.size + self._slot(word) for word in words]
        return found, self.size + _SLOTS

    @lazy
    def _slots(self) -> dict[int, int]:
        """The hash of the word in each."""
        return {}

    def _slot(self, word: str) -> int:
        key = xxh3_64_intdigest(word.encode("utf-8", "surrogatepass"))
        for probe in range(_PROBES):
            slot = (key + probe * (key >> 32 | 1)) % _SLOTS
            if self._slots.setdefault(slot, key) == key:
                return slot
        return key % _SLOTS

    def spellings(self, words: list[str]) -> tuple[Array, Array]:
        """The pieces of all `words`; and for each, where its pieces end and whether it is not itself a piece.

        WordPiece takes the longest piece that fits, again and again, ignoring case and accents.
        """
        wholes = np.fromiter(map(self.rows.get, words, repeat(-1)), np.int64, len(words))
        letters = "\0".join([*map(_letters, words), ""]).encode("utf-8", "surrogatepass")
        return spell(letters, wholes, *self._trie)

    @lazy
    def _trie(self) -> tuple[Array, Array, Array]:
        pieces = [piece.replace("\0", "\1") for piece in self.rows]
        return trie_of("\0".join([*pieces, ""]).encode("utf-8", "surrogatepass"))


def _letters(word: str) -> str:
    if len(word) > LONGEST_WORD or "\0" in word:
        return ""
    if word.isascii():
        return word.lower()
    return "".join(c for c in unicodedata.normalize("NFD", word.lower()) if unicodedata.category(c) != "Mn")


def default_table() -> WordTable:
    """The token table of `MODEL`. It is downloaded once; after that the network is not used."""
    from safetensors import SafetensorError, safe_open

    vocabulary, model = (fetch(MODEL, name, REVISION) for name in ("vocab.txt", "model.safetensors"))
    try:
        *pieces, rest = vocabulary.read_text(encoding="utf-8").split("\n")
        with safe_open(model, "numpy") as tensors:
            vectors = tensors.get_tensor("embeddings.word_embeddings.weight")
        if rest or len(pieces) != len(vectors):
            raise ValueError(f"it has {len(pieces):,} words for {len(vectors):,} vectors")
    except (SafetensorError, ValueError) as error:
        raise OSError(
            f"the cached copy of the default word vectors is damaged ({error}); "
            f"delete {model.parents[2]}, and they will be downloaded again"
        ) from error
    return PieceTable.of(pieces, vectors)


def fetch(model: str, name: str, revision: str | None = None) -> Path:
    """A file of a model on the Hugging Face hub, from the cache if it is there."""
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    try:
        cached = try_to_load_from_cache(model, name, revision=revision)
        return Path(cached if isinstance(cached, str) else hf_hub_download(model, name, revision=revision))
    except Exception as error:  # the hub's errors, and those of its HTTP library, have no common base
        raise OSError(
            f"{name} of the model {model} is not cached and could not be downloaded "
            f"({type(error).__name__}). Run once with a network, set HF_HOME to a copy of a cache that "
            "has it, or give your own vectors: a model's folder, "
            "or a word2vec, GloVe or fastText file"
        ) from error


@jit(reassociate=True)
def _compose(table: Array, pieces: Array, stops: Array, bits: Any, normalize: bool) -> Array:
    """A row of `stops` is the end of a word's `pieces`, and whether it gains a random vector.

    `bits` has the signs of those, highest first, in a whole number of bytes for each word.
    """
    axes, start, size = table.shape[1], 0, (table.shape[1] + 7) // 8
    vectors = np.zeros((len(stops), axes), np.float32)
    for word in range(len(stops)):
        vector, stop = vectors[word], stops[word, 0]
        for at in range(start, stop):
            piece, weight = table[pieces[at]], np.float32(1 / np.sqrt(at - start + 1))
            for axis in range(axes):
                vector[axis] += weight * piece[axis]
        if stops[word, 1]:
            step = np.float32((_OWN_SHARE * _norm(vector) if stop > start else 1.0) / np.sqrt(axes))
            for axis in range(axes):
                sign = bits[np.uint64(word * size + (axis >> 3))] >> (7 - (axis & 7)) & 1
                vector[axis] += step * np.float32(2 * sign - 1)
        scale = np.float32(1 / max(_norm(vector), 1e-30) if normalize else 1.0)
        for axis in range(axes):
            vector[axis] *= scale
        start = stop
    return vectors


@jit(reassociate=True)
def _norm(vector: Array) -> float:
    total = 0.0
    for axis in range(len(vector)):
        total += np.float64(vector[axis]) ** 2
    return np.sqrt(total)
