"""A factor for the weight of each word, given by the user or counted in a corpus."""

import math
from collections import Counter
from collections.abc import Container, Iterable, Mapping
from itertools import compress, repeat
from typing import Any, Self

import numpy as np

from ...base.lazy import lazy
from ...errors import reading
from ...measures import Array
from ...storage import Bundle
from ..space import check_batch
from . import items, tokens
from .splitter import Splitter
from .vectors import WordTable
from .wordlists import pack, unpack


class _Rarities(dict[str, float]):
    """Weights that were counted in a corpus, and so tell of its words."""


def idf(corpus: Iterable[Any]) -> dict[str, float]:
    """Inverse document frequencies, for `Documents(weights=)`.

    A word in n of the N documents gets 1 + ln((1 + N) / (1 + n)), divided by 1 + ln(1 + N), so that a word
    which the corpus lacks has the default weight of 1.
    """
    check_batch(corpus)
    counts: Counter[str] = Counter()
    size = 0
    for item in corpus:
        words = items.counted(item, _split, size) if isinstance(item, str) else items.checked(item, size)[0]
        counts.update(dict.fromkeys(words).keys())
        size += 1
    return _Rarities({word: 1 - math.log1p(count) / (1 + math.log1p(size)) for word, count in counts.items()})


def _split(text: str) -> list[str]:
    return tokens.split(tokens.normalised(text).lower())


class WordWeights:
    """No bundle, if every word has the factor 1, or one. `counted` says that the factors came from `idf`."""

    def __init__(self, bundles: Iterable[Bundle], counted: bool) -> None:
        self.bundles, self.counted = list(bundles), counted

    @classmethod
    def given(cls, weights: Any, splitter: Splitter, table: WordTable) -> Self:
        """A word's factor also applies to the form that it has in a string, as paris for Paris."""
        if not (weights is None or isinstance(weights, Mapping)):
            raise TypeError(f"weights is a {type(weights).__name__}; it must be a dict, as idf(corpus) gives")
        factors, counted = dict(weights or {}), isinstance(weights, _Rarities)
        if fault := items.weights_fault(factors.items()):
            raise ValueError(fault)
        for word, factor in list(factors.items()):
            if counted and (table.spells or word in table.rows):
                continue
            if counted:
                del factors[word]  # no item can have it, so no erasure would remove it
            forms = splitter.words(word)
            same = [form.lower() for form in forms] == [tokens.normalised(word).lower()]
            if same and (table.spells or forms[0] in table.rows):
                factors.setdefault(forms[0], factor)
        return cls(_bundled(factors), counted)

    def __bool__(self) -> bool:
        return bool(self.bundles)

    @lazy
    def _factors(self) -> dict[str, float]:
        if not self.bundles:
            return {}
        with reading("its weights of words"):
            values = self.bundles[0]["values"]
            if not (np.isfinite(values) & (values >= 0)).all():
                raise ValueError("they are not all finite and >= 0")
            return dict(zip(unpack(self.bundles[0]["words"], len(values)), values.tolist(), strict=True))

    def factors(self) -> dict[str, float] | None:
        """What `given` takes."""
        return (_Rarities(self._factors) if self.counted else self._factors) or None

    def of(self, words: list[str]) -> Array:
        return np.fromiter(map(self._factors.get, words, repeat(1.0)), np.float64, len(words))

    def pruned(self, before: Iterable[str], after: Iterable[str], erasing: bool) -> "WordWeights":
        """Counted factors lose erased words, as if the corpus had lacked them. All are put in order."""
        factors = self._factors
        freed = set(compress(factors, self.bundles[0].get("freed", ())))
        if self.counted:
            freed = freed.union(before).difference(after)
        if erasing:
            factors = {word: factor for word, factor in factors.items() if word not in freed}
        return WordWeights(_bundled(factors, freed), self.counted)


def _bundled(factors: Mapping[str, float], freed: Container[str] = ()) -> list[Bundle]:
    """In alphabetical order, since that of a mapping may be the order of a text.

    The `freed` words are those that only deleted items had, and that are yet to be erased.
    """
    words = sorted(factors)
    values = np.fromiter(map(factors.__getitem__, words), np.float64)
    marks = np.fromiter(map(freed.__contains__, words), bool)
    return [Bundle({"words": pack(words), "values": values, "freed": marks})] if words else []
