"""Text as weights on word vectors, between which the exact distance is the Word Mover's Distance."""

import copy
import os
from collections import Counter
from collections.abc import Container, Iterable, Mapping
from functools import partial
from itertools import filterfalse, islice, pairwise, repeat
from types import EllipsisType
from typing import Any, Self, cast

import numpy as np

from ...base.limits import MAX_WORDS
from ...domains import Domain
from ...errors import ItemError
from ...measures import Array, Measures
from ...plans import GivenPoint
from ...storage import Parts
from ...transport.metric import Metric
from ..space import Batch, Coverage, numbered
from ..weighted import OpenVocabularySpace, tally
from . import languages
from .items import LONG, checked, counted
from .models import ModelTable, is_model, model_table
from .splitter import Splitter
from .vectors import WordTable, read_table
from .vocabulary import Lookup, Vocabulary
from .weights import WordWeights
from .wordlists import pack
from .wordpiece import MODEL, PieceTable, default_table

_UNSEEN = 2**31 - 1
_COUNTS = np.empty(0)
_EXAMPLE_WORDS = 4096

_NONE_STORED = pack([]), np.zeros(1, np.int64), 0
"""`HashedWords` with none."""

_SHARED, _FEWEST = 3, 256
"""Trees for a sample are grown on the words that this many items share, and on about this many at least."""


class Documents(OpenVocabularySpace):
    """An item is a string, a list of tokens, or a mapping from words to their weights.

    A string is lower-cased and split, and loses its `stop_words`; tokens and mappings are used as given.
    Words without a vector are dropped. A word's weight is its count, times `weights[word]` if it is listed
    there (see `idf`), and a document's weights are scaled to sum to 1.

    `vectors` is the name or folder of a language model, whose token table gives every word a vector; the
    path of a word2vec, GloVe or fastText `.vec` file in some `encoding`; a gensim `KeyedVectors`; or a
    mapping from words to vectors. The default is all-MiniLM-L6-v2. `normalize` scales them to unit length.
    `language` gives the default stop words, and the stems by which `Index.search` matches forms of a word.

    >>> Documents({"cat": [3, 4], "dog": [0, 0]}, normalize=False).wasserstein("The cat", ["cat", "dog"])
    2.5
    """

    name = "documents"

    def __init__(
        self,
        vectors: Any = None,
        *,
        language: str | None = "english",
        normalize: bool = True,
        stop_words: Iterable[str] | EllipsisType | None = ...,
        weights: Mapping[str, float] | None = None,
        encoding: str = "utf-8",
    ) -> None:
        languages.check_language(language)
        self.language, self.normalize = language, bool(normalize)
        self.stop_words = _stop_words(stop_words, language)
        self._interrogatives = languages.interrogatives(language)
        self._table = _table(vectors, encoding)
        self._splitter = Splitter(self.stop_words, self._table)
        self._weights = WordWeights.given(weights, self._splitter, self._table)

    def __repr__(self) -> str:
        return f"Documents({self._table.size:,} vectors in {self._table.dimension} dimensions)"

    def tokens(self, text: str) -> list[str]:
        """The words that count in `text`."""
        return self._splitter.words(text)

    def stems(self, words: list[str]) -> list[str]:
        """The stem of each word in the space's language, in lower case."""
        return languages.stems(words, self.language)

    def lookup(self, words: list[str]) -> tuple[list[str], Array]:
        """Those of `words` that have a vector, and the vectors."""
        return self._table.lookup(words, self.normalize)

    def factors(self, words: list[str]) -> Array | None:
        """What `weights` multiplies the count of each word by, or None if there are no `weights`."""
        return self._weights.of(words) if self._weights else None

    def question(self, item: Any, domain: Domain) -> Mapping[str, float]:
        """The count, or the given weight, of each word of a question. A string loses its interrogatives."""
        if isinstance(item, str):
            every = self._counted(item, cast(Vocabulary, domain).lexicon.rows, 0)
            if not self._interrogatives.issuperset(every):
                for word in self._interrogatives.intersection(every):
                    del every[word]
            return every
        counts: dict[str, float] = {}
        words, values = checked(item, 0)
        largest = max(values, default=1.0)
        for word, value in zip(words, values or repeat(1.0), strict=False):
            if value > 0:
                counts[word] = counts.get(word, 0.0) + float(value / largest)
        return counts

    def read(self, items: Any, domain: Domain, skip_empty: bool = False) -> Batch:
        vocabulary = cast(Vocabulary, domain)
        if not self._splitter.replaces_phrases and _are_short_strings(items):
            return self._read_strings(items, vocabulary, skip_empty)
        listed = vocabulary.lexicon.rows
        words: list[str] = []
        offsets, given = [0], []
        for position, item in enumerate(items):
            if isinstance(item, str) and len(item) <= LONG:
                words += self._splitter.words(item, listed)
            else:
                own, values = self._weighted(item, listed, position)
                words += own
                if values:
                    given.append((offsets[-1], values))
            offsets.append(len(words))
        rows = np.fromiter(map(listed.get, words, repeat(_UNSEEN)), np.int32, len(words))
        bounds, dropped, coverage = np.array(offsets), None, Coverage(len(words))
        if len(rows) and rows[rows.argmax()] >= vocabulary.size:
            places = (rows >= vocabulary.size).nonzero()[0]
            vocabulary, met = self._meet([words[place] for place in places.tolist()], vocabulary)
            rows[places] = met
            if -1 in met:
                missing = (rows < 0).nonzero()[0]
                lost = [words[place] for place in missing.tolist()]
                dropped = _by_item(lost, missing.searchsorted(bounds).tolist())
                coverage = Coverage(
                    len(words), len(lost), tuple(word for word, _ in Counter(lost).most_common(3))
                )
        measures, empty = tally(rows, self._masses(words, given), bounds)
        if empty and not skip_empty:
            raise ItemError(empty[0], _why_empty(words[offsets[empty[0]] : offsets[empty[0] + 1]]))
        if empty and dropped:
            dropped = [dropped[item] for item in np.delete(np.arange(len(dropped)), empty)]
        return Batch(measures, vocabulary, empty, dropped, coverage)

    def _read_strings(self, texts: list[str], vocabulary: Vocabulary, skip_empty: bool) -> Batch:
        """Here every word has a vector. With `weights`, even the stored ones are needed as text."""
        first, weighted, masses = vocabulary.size, bool(self._weights), _COUNTS
        stored = _NONE_STORED if weighted else vocabulary.hashed()
        words, rows, offsets = self._splitter.numbered(texts, stored, first)
        if words:
            masses = self._weights.of(words)[rows - first] if weighted else masses
            vocabulary, met = self._meet(words, vocabulary)
            if met != [*range(first, first + len(met))]:  # some were not new after all
                places = (rows >= first).nonzero()[0]
                rows[places] = np.array(met, np.int32)[rows[places] - first]
        measures, empty = tally(rows, masses, offsets)
        if empty and not skip_empty:
            raise ItemError(empty[0], _why_empty(self.tokens(texts[empty[0]])))
        return Batch(measures, vocabulary, empty, None, Coverage(len(rows)))

    def _counted(self, text: str, listed: Container[str], position: int) -> dict[str, int]:
        if len(text) > LONG:
            return counted(text, partial(self._splitter.words, listed=listed), position)
        counts: dict[str, int] = {}
        for word in self._splitter.words(text, listed):  # for a question, far quicker than a Counter
            counts[word] = counts.get(word, 0) + 1
        return counts

    def _weighted(self, item: Any, listed: Container[str], position: int) -> tuple[list[str], list[float]]:
        """The words of an item that is not a short string, and their weights unless each counts once."""
        if not isinstance(item, str):
            return checked(item, position)
        counts = self._counted(item, listed, position)
        scaled = np.fromiter(counts.values(), np.float64) * 2.0**-32  # so that no factor overflows
        return list(counts), (scaled * self._weights.of(list(counts))).tolist()

    def _meet(self, words: list[str], vocabulary: Vocabulary) -> tuple[Vocabulary, list[int]]:
        """A vocabulary that has met `words`, and the row of each, or −1 if it has no vector."""
        stored, size = vocabulary.lexicon.rows, vocabulary.size
        rows = {word: stored.get(word, size) for word in dict.fromkeys(words)}
        if strangers := [word for word, row in rows.items() if row >= size]:
            if new := [*filterfalse(vocabulary.unseen.__contains__, strangers)]:
                found, vectors = self.lookup(new)
                vocabulary = vocabulary.with_unseen(found, vectors) if found else vocabulary
            for word in strangers:
                rows[word] = vocabulary.unseen.get(word, -1)
        return vocabulary, [*map(rows.__getitem__, words)]

    def _masses(self, words: list[str], given: list[tuple[int, list[float]]]) -> Array:
        if not (self._weights or given):
            return _COUNTS
        masses = self._weights.of(words) if self._weights else np.ones(len(words))
        for start, values in given:
            masses[start : start + len(values)] = values
        return masses

    def labels(self, points: Array, domain: Domain) -> list[Any]:
        return cast(Vocabulary, domain).words(points)

    def given_points(self, item: Any, measure: Measures, domain: Domain) -> list[GivenPoint]:
        """The positions in a string are those among its `tokens`."""
        return numbered(self.tokens(item)) if isinstance(item, str) else numbered(*checked(item, 0))

    def examples(self, count: int, size: int, domain: Domain, rng: np.random.Generator) -> list[Any]:
        """Lists and then texts of the table's words, each with one more that it may have to spell."""
        listed = list(islice(self._table.rows, _EXAMPLE_WORDS))
        chosen = rng.integers(len(listed), size=(count, size)).tolist()
        lists = [[*map(listed.__getitem__, rows), f"zq{rng.integers(10**6)}"] for rows in chosen]
        return [*lists[: count // 2], *map(" ".join, lists[count // 2 :])]

    def arguments(self) -> dict[str, Any]:
        """Stop words that are those of the language follow it when it changes."""
        is_default = self.stop_words == _stop_words(..., self.language)
        return {
            "vectors": self._table,
            "language": self.language,
            "normalize": self.normalize,
            "stop_words": ... if is_default else self.stop_words,
            "weights": self._weights.factors(),
        }

    def pruned(self, before: Domain, after: Domain, erasing: bool) -> "Documents":
        if not self._weights:
            return self
        old, new, space = cast(Vocabulary, before), cast(Vocabulary, after), copy.copy(self)
        space._weights = self._weights.pruned(old.lexicon.words[: old.size], new.lexicon.rows, erasing)
        return space

    def anonymised(self, sample: Measures, domain: Domain, rng: np.random.Generator) -> Batch:
        """Only the words that several items share, since the centre of a cluster can give a word away.

        If those are few, words drawn from the table stand in for the others.
        """
        vocabulary = cast(Vocabulary, domain)
        distinct = {sample.points[low:high].tobytes() for low, high in pairwise(sample.offsets.tolist())}
        uses = np.bincount(np.frombuffer(b"".join(distinct), np.int32), minlength=vocabulary.size)
        shared, masses = np.flatnonzero(uses >= _SHARED), np.bincount(sample.points, sample.weights)
        words = dict(zip(vocabulary.words(shared), masses[shared].tolist(), strict=True))
        if (lacking := min(_FEWEST, vocabulary.size) - len(words)) > 0:
            listed = list(self._table.rows)
            drawn = rng.choice(len(listed), min(max(lacking, 16), len(listed)), replace=False)
            words = dict.fromkeys(map(listed.__getitem__, drawn), float(np.median(masses))) | words
        batch = self.read([words], self.empty_domain())
        return Batch(batch.measures, cast(Vocabulary, batch.domain).kept())

    def extra_columns(self, domain: Domain) -> tuple[Array, int]:
        columns, count = self._table.columns(cast(Vocabulary, domain).unseen)
        return np.array(columns, np.int32), count

    def metric(self, domain: Domain) -> Metric:
        from ...transport.metrics.vocabulary import VocabularyMetric

        vocabulary = cast(Vocabulary, domain)
        return VocabularyMetric(vocabulary.table(), vocabulary.extra, vocabulary.lexicon.shared)

    def load_domain(self, traits: Mapping[str, Any], parts: Parts) -> Domain:
        find = partial(self._table.lookup, normalize=self.normalize)
        return Vocabulary.load(traits, parts, Lookup(find, self._table.dimension))

    def save(self) -> tuple[dict[str, Any], Parts]:
        settings = {
            "source": self._table.name,
            "language": self.language,
            "normalize": self.normalize,
            "counted": self._weights.counted,
            "stop_words": sorted(self.stop_words),
        }
        return settings, {"source": [self._table.bundle], "weights": self._weights.bundles}

    @classmethod
    def load(cls, settings: Mapping[str, Any], parts: Parts) -> Self:
        kind = {kind.name: kind for kind in (WordTable, PieceTable, ModelTable)}[settings["source"]]
        space = cls(
            kind(parts["source"][0]),
            language=settings.get("language", "english"),
            normalize=settings["normalize"],
            stop_words=settings["stop_words"],
        )
        space._weights = WordWeights(parts.get("weights", []), bool(settings.get("counted")))
        return space


def _stop_words(given: Any, language: str | None) -> frozenset[str]:
    if given is ...:
        return frozenset(languages.stop_words(language))
    if isinstance(given, str | bytes) or not (given is None or np.iterable(given)):
        raise TypeError(f"stop_words is {given!r}; it must be a collection of words, or None")
    words = [] if given is None else list(given)
    for word in words:
        if not isinstance(word, str):
            raise TypeError(f"stop_words has {word!r}; words must be strings")
    return frozenset(map(str, words))


def _table(vectors: Any, encoding: str) -> WordTable:
    if isinstance(vectors, WordTable):
        return vectors
    if vectors is None or (isinstance(vectors, str) and vectors == MODEL and not os.path.exists(MODEL)):
        return default_table()
    if isinstance(vectors, str | os.PathLike) and is_model(vectors):
        return model_table(vectors)
    return read_table(vectors, encoding)


def _are_short_strings(items: Any) -> bool:
    """Strings of up to `MAX_WORDS` characters cannot pass the limit on words."""
    return type(items) is list and {*map(type, items)} == {str} and max(map(len, items)) <= MAX_WORDS


def _by_item(words: list[str], offsets: list[int]) -> list[list[str]]:
    return [list(dict.fromkeys(words[start:stop])) for start, stop in pairwise(offsets)]


def _why_empty(words: list[str]) -> str:
    if not words:
        return "it has no words, or only stop words"
    return f"none of its words has a vector and a weight above 0: {', '.join(map(repr, words[:5])):.200}"
