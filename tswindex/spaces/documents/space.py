"""Text as weights on word vectors, between which the exact distance is the Word Mover's Distance."""

import copy
import math
from collections import Counter
from collections.abc import Container, Iterable, Mapping
from itertools import compress, filterfalse, pairwise, repeat
from numbers import Real
from typing import Any, Self, cast

import numpy as np

from ...base.lazy import lazy
from ...base.limits import MAX_CHARACTERS, MAX_WORDS
from ...domains import Domain
from ...errors import ItemError, reading
from ...measures import Array, Measures
from ...storage import Bundle, Parts
from ...transport.metric import Metric
from ..space import Batch, check_batch
from ..weighted import OpenVocabularySpace, is_labelled, labels_and_values, tally
from . import tokens
from .vectors import WordTable, read_table
from .vocabulary import Vocabulary
from .wordlists import pack, unpack
from .wordpiece import PieceTable, default_table

_UNSEEN = 2**31 - 1
_COUNTS = np.empty(0)

_LONG = 2**16
"""The words of a longer text are counted as it is split, and never held in one list."""

_SHARED, _FEWEST = 3, 256
"""Trees for a sample are grown on the words that this many items share, and on about this many at least."""


class _Rarities(dict[str, float]):
    """Weights that were counted in a corpus, and so tell of its words."""


class Documents(OpenVocabularySpace):
    """An item is a string, a list of tokens, or a mapping from words to their weights.

    A string is lower-cased and split, and loses its `stop_words`; tokens and mappings are used as given.
    Words without a vector are dropped. A word's weight is its count, times `weights[word]` if it is listed
    there (see `idf`), and a document's weights are scaled to sum to 1.

    `vectors` is the path of a word2vec, GloVe or fastText `.vec` file, a gensim `KeyedVectors`, or a mapping
    from words to vectors. The default is the token table of all-MiniLM-L6-v2, which gives every word a
    vector. `normalize` scales them to unit length.

    >>> Documents({"cat": [3, 4], "dog": [0, 0]}, normalize=False).wasserstein("The cat", ["cat", "dog"])
    2.5
    """

    name = "documents"

    def __init__(
        self,
        vectors: Any = None,
        *,
        normalize: bool = True,
        stop_words: Iterable[str] | None = tokens.STOP_WORDS,
        weights: Mapping[str, float] | None = None,
    ) -> None:
        if isinstance(stop_words, str | bytes):
            raise TypeError(f"stop_words is {stop_words!r}; it must be a collection of words, or None")
        if not (weights is None or isinstance(weights, Mapping)):
            raise TypeError(f"weights is a {type(weights).__name__}; it must be a dict, as idf(corpus) gives")
        if fault := _weights_fault((weights or {}).items()):
            raise ValueError(fault)
        self.normalize = bool(normalize)
        self.stop_words = frozenset(map(str.lower, () if stop_words is None else stop_words))
        if not isinstance(vectors, WordTable):
            vectors = default_table() if vectors is None else read_table(vectors)
        self._table, self._from_idf = vectors, isinstance(weights, _Rarities)
        if weights and self._from_idf and type(vectors) is WordTable:
            weights = {word: weight for word, weight in weights.items() if word in vectors.rows}
        self._weights = _bundled(weights or {})

    def __repr__(self) -> str:
        return f"Documents({self._table.size:,} vectors in {self._table.dimension} dimensions)"

    @lazy
    def _factors(self) -> dict[str, float]:
        with reading("its weights of words"):
            values = self._weights[0]["values"]
            if not (np.isfinite(values) & (values >= 0)).all():
                raise ValueError("they are not all finite and >= 0")
            return dict(zip(unpack(self._weights[0]["words"], len(values)), values.tolist(), strict=True))

    def tokens(self, text: str) -> list[str]:
        """The words that count in `text`."""
        return list(filterfalse(self.stop_words.__contains__, tokens.split(text)))

    def read(self, items: Any, domain: Domain, skip_empty: bool = False) -> Batch:
        vocabulary, stop = cast(Vocabulary, domain), self.stop_words.__contains__
        words: list[str] = []
        offsets, given = [0], []
        for item in items:
            if isinstance(item, str) and len(item) <= _LONG:
                words += filterfalse(stop, tokens.split(item))
            else:
                position = len(offsets) - 1
                own, values = (
                    self._counts(item, position) if isinstance(item, str) else _checked(item, position)
                )
                words += own
                if values:
                    given.append((offsets[-1], values))
            offsets.append(len(words))
        rows = np.fromiter(map(vocabulary.lexicon.rows.get, words, repeat(_UNSEEN)), np.int32, len(words))
        bounds, dropped = np.array(offsets), None
        if len(rows) and rows[rows.argmax()] >= vocabulary.size:
            vocabulary, missing = self._meet(words, rows, vocabulary)
            dropped = _by_item(words, missing, bounds) if len(missing) else None
        measures, empty = tally(rows, self._masses(words, given), bounds)
        if empty and not skip_empty:
            raise ItemError(empty[0], _why_empty(words[offsets[empty[0]] : offsets[empty[0] + 1]]))
        if empty and dropped:
            dropped = [dropped[item] for item in np.delete(np.arange(len(dropped)), empty)]
        return Batch(measures, vocabulary, empty, dropped)

    def _counts(self, text: str, position: int) -> tuple[list[str], list[float]]:
        """The distinct words of a long text, and their weights."""
        counts, factors = _counted(text, position), self._factors if self._weights else {}
        words = list(filterfalse(self.stop_words.__contains__, counts))
        return words, [counts[word] * 2.0**-32 * factors.get(word, 1.0) for word in words]  # none overflows

    def _meet(self, words: list[str], rows: Array, vocabulary: Vocabulary) -> tuple[Vocabulary, Array]:
        """Fill in the `rows` of words that are not stored; say where those with no vector are, as row −1."""
        places = (rows >= vocabulary.size).nonzero()[0]
        strangers = [words[place] for place in places.tolist()]
        if new := list(filterfalse(vocabulary.unseen.__contains__, dict.fromkeys(strangers))):
            found, vectors = self._table.lookup(new, self.normalize)
            vocabulary = vocabulary.with_unseen(found, vectors) if found else vocabulary
        rows[places] = met = np.fromiter(map(vocabulary.unseen.get, strangers, repeat(-1)), np.int32)
        return vocabulary, places[met < 0]

    def _masses(self, words: list[str], given: list[tuple[int, list[float]]]) -> Array:
        if self._weights:
            masses = np.fromiter(map(self._factors.get, words, repeat(1.0)), np.float64, len(words))
        else:
            masses = np.ones(len(words)) if given else _COUNTS
        for start, values in given:
            masses[start : start + len(values)] = values
        return masses

    def labels(self, points: Array, domain: Domain) -> list[Any]:
        return cast(Vocabulary, domain).words(points)

    def pruned(self, before: Domain, after: Domain, erasing: bool) -> "Documents":
        """Weights from `idf` lose erased words, as if the corpus had lacked them. All are put in order."""
        if not self._weights:
            return self
        old, new, weights = cast(Vocabulary, before), cast(Vocabulary, after), self._factors
        freed = set(compress(weights, self._weights[0].get("freed", ())))
        if self._from_idf:
            freed = freed.union(old.lexicon.words[: old.size]).difference(new.lexicon.rows)
        if erasing:
            weights = {word: weight for word, weight in weights.items() if word not in freed}
        space = copy.copy(self)
        vars(space).pop("_factors")
        space._weights = _bundled(weights, freed)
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
        return Vocabulary.load(parts, self._table.dimension)

    def save(self) -> tuple[dict[str, Any], Parts]:
        settings = {"source": self._table.name, "normalize": self.normalize, "counted": self._from_idf}
        parts = {"source": [self._table.bundle], "weights": self._weights}
        return settings | {"stop_words": sorted(self.stop_words)}, parts

    @classmethod
    def load(cls, settings: Mapping[str, Any], parts: Parts) -> Self:
        kind = {kind.name: kind for kind in (WordTable, PieceTable)}[settings["source"]]
        space = cls(
            kind(parts["source"][0]), normalize=settings["normalize"], stop_words=settings["stop_words"]
        )
        space._weights, space._from_idf = list(parts.get("weights", [])), bool(settings.get("counted"))
        return space


def idf(corpus: Iterable[Any]) -> dict[str, float]:
    """Inverse document frequencies, for `Documents(weights=)`.

    A word in n of the N documents gets 1 + ln((1 + N) / (1 + n)), divided by 1 + ln(1 + N), so that a word
    which the corpus lacks has the default weight of 1.
    """
    check_batch(corpus)
    counts: Counter[str] = Counter()
    size = 0
    for item in corpus:
        words = _counted(item, size) if isinstance(item, str) else _checked(item, size)[0]
        counts.update(dict.fromkeys(words).keys())
        size += 1
    return _Rarities({word: 1 - math.log1p(count) / (1 + math.log1p(size)) for word, count in counts.items()})


def _counted(text: str, position: int) -> Counter[str]:
    if len(text) > MAX_CHARACTERS:
        raise ItemError(position, f"it has {len(text):,} characters; the limit is {MAX_CHARACTERS:,}")
    counts: Counter[str] = Counter()
    for part in tokens.parts(text):
        counts.update(tokens.split(part))
        _check_distinct(len(counts), position)
    return counts


def _check_distinct(count: int, position: int) -> None:
    if count > MAX_WORDS:
        raise ItemError(position, f"it has {count:,} distinct words or more; the limit is {MAX_WORDS:,}")


def _checked(item: Any, position: int) -> tuple[list[str], list[float]]:
    """The words of an item that is not a string, and their weights if it gives any."""
    values: list[float] = []
    if type(item) is list:
        words = item
    elif isinstance(item, Mapping) or (is_labelled(item) and item.dtype.kind in "iuf"):
        words, values = labels_and_values(item)
    elif isinstance(item, bytes) or hasattr(item, "columns") or not np.iterable(item):
        raise ItemError(position, f"{item!r:.80} is not a string, a list of tokens or a mapping to weights")
    else:
        words = item.tolist() if isinstance(item, np.ndarray) else list(item)
    try:
        "".join(words)
    except TypeError:
        at, token = next((at, token) for at, token in enumerate(words) if not isinstance(token, str))
        raise ItemError(position, f"token {at} is {token!r:.80}; tokens must be strings") from None
    if len(words) > MAX_WORDS:
        _check_distinct(len(set(words)), position)
    if values and (fault := _weights_fault(zip(words, values, strict=True))):
        raise ItemError(position, fault)
    return words, values


def _weights_fault(weights: Iterable[tuple[Any, Any]]) -> str | None:
    for word, weight in weights:
        if not (
            isinstance(word, str) and isinstance(weight, float | Real) and 0 <= cast(float, weight) <= 1e308
        ):
            return f"the weight of {word!r} is {weight!r}; words must have finite weights >= 0"
    return None


def _bundled(weights: Mapping[str, float], freed: Container[str] = ()) -> list[Bundle]:
    """In alphabetical order, since that of a mapping may be the order of a text.

    The `freed` words are those that only deleted items had, and that are yet to be erased.
    """
    words = sorted(weights)
    values = np.fromiter(map(weights.__getitem__, words), np.float64)
    marks = np.fromiter(map(freed.__contains__, words), bool)
    return [Bundle({"words": pack(words), "values": values, "freed": marks})] if words else []


def _by_item(words: list[str], places: Array, offsets: Array) -> list[list[str]]:
    """For each item, its distinct words among those at `places`."""
    chosen, cuts = [words[place] for place in places.tolist()], places.searchsorted(offsets).tolist()
    return [list(dict.fromkeys(chosen[start:stop])) for start, stop in pairwise(cuts)]


def _why_empty(words: list[str]) -> str:
    if not words:
        return "it has no words, or only stop words"
    return f"none of its words has a vector and a weight above 0: {', '.join(map(repr, words[:5])):.200}"
