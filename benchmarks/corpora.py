"""The text corpora: the same tokens and vectors for every method, held-out queries, and POT's answers."""

from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

import numpy as np
from xxhash import xxh3_64_hexdigest

from tswindex.base.jit import jit
from tswindex.measures import Measures
from tswindex.spaces.documents.space import Documents

from . import harness

TITLES = {
    "20news": "20 Newsgroups",
    "wordnet": "WordNet",
    "classic": "Classic",
    "twitter": "Twitter",
    "bbcsport": "BBC Sport",
}
SEARCHED = ("20news", "wordnet", "classic", "twitter")
WORDNET = Path("/usr/share/wordnet")
K = 10


@cache
def default_space():
    try:
        return Documents()
    except OSError as error:
        raise harness.Unavailable("the default word vectors") from error


def labelled_texts(name):
    """The raw text and the label of each document. A gloss is a definition without its examples."""
    if name != "wordnet":
        return [(record["text"], record["label"]) for record in harness.records(name)]
    if not WORDNET.exists():
        raise harness.Unavailable("WordNet (install Debian's wordnet-base)")
    return [
        (line.split("|", 1)[1].split('; "')[0].strip(), part)
        for part in ("noun", "verb", "adj", "adv")
        for line in (WORDNET / f"data.{part}").read_text().splitlines()
        if not line.startswith(" ")
    ]


@dataclass(frozen=True)
class Bags:
    """Documents as weights on `words`, whose unit `vectors` are float32."""

    words: list
    vectors: np.ndarray
    stored: Measures
    queries: Measures


class Corpus:
    """The documents of 3 to 500 distinct words, as token lists: `count` `queries`, and the rest `stored`.

    `space` is the default one, so an index of `stored` has ids 0, 1, 2, … and the vectors of `bags`.
    """

    def __init__(self, name, count=100):
        self.name, self.title, self.space = name, TITLES[name], default_space()
        documents = [(self.space.tokens(text), label) for text, label in labelled_texts(name)]
        stored, queries = harness.held_out([d for d in documents if 3 <= len(set(d[0])) <= 500], count)
        self.stored, self.labels = map(list, zip(*stored, strict=True))
        self.queries = [tokens for tokens, _ in queries]

    @cached_property
    def bags(self):
        batch = self.space.read(self.stored + self.queries, self.space.empty_domain())
        measures, size = batch.measures, len(self.stored)
        stored, queries = measures.span(0, size), measures.span(size, len(measures))
        return Bags(list(batch.domain.unseen), batch.domain.extra, stored, queries)

    def truth(self, order=1):
        """For each query, {item: W_order} for its 10 nearest and any tied with the tenth, nearest first."""
        bags = self.bags
        inputs = bags.vectors[::97].round(3), bags.stored.points, bags.queries.points
        digest = xxh3_64_hexdigest(b"".join(array.tobytes() for array in inputs))
        found = harness.cached(
            f"truth-{self.name}-{order}-{digest}",
            lambda: [(q, *hit) for q in range(len(self.queries)) for hit in _nearest(bags, q, order)],
        )
        nearest = [{} for _ in self.queries]
        for query, distance, item in found.tolist():
            nearest[int(query)][int(item)] = distance
        return nearest


def bag(measures, item):
    """The rows and the weights of one item."""
    one = measures.span(item, item + 1)
    return one.points, one.weights


def recall(found, truth):
    """The mean share of the true 10 nearest among the items `found` for each query. Any tied item counts."""
    return np.mean([min(K, len(true.keys() & set(ids))) / K for ids, true in zip(found, truth, strict=False)])


def pot_distance(vectors, first, second, order=1):
    """W_order between two `bag`s, by POT, in float64."""
    import ot

    x, y = (vectors[rows].astype(np.float64) for rows, _ in (first, second))
    costs = ot.dist(x, y, "euclidean") ** order
    costs[first[0][:, None] == second[0]] = 0
    return ot.emd2(first[1], second[1], costs, numItermax=10**7) ** (1 / order)


def _nearest(bags, query, order):
    """Solve in the order of a lower bound, until it passes the tenth distance."""
    rows, weights = ours = bag(bags.queries, query)
    table = bags.vectors @ (-2 * bags.vectors[rows].T)
    table += 2 - 1e-5  # squared distances between unit vectors, less their rounding error
    np.power(table.clip(0, out=table), order / 2, out=table)
    stored = bags.stored
    bounds = _relaxed(table, weights, stored.points, stored.weights, stored.offsets) ** (1 / order)
    hits, limit = [], np.inf
    for item in bounds.argsort():
        if bounds[item] > limit:
            break
        theirs = bag(stored, item)
        if _dual(table[theirs[0]], ours, theirs, order) ** (1 / order) <= limit:
            hits = sorted([*hits, (pot_distance(bags.vectors, ours, theirs, order), item)])
            limit = hits[K - 1][0] + 1e-7 if len(hits) >= K else np.inf
    return [hit for hit in hits if hit[0] <= limit]


def _dual(costs, ours, theirs, order):
    """A feasible dual value. At order 1, the mass that both have on a word stays where it is."""
    a, b = theirs[1], ours[1]
    if order == 1:
        shared = (theirs[0][:, None] == ours[0]) * np.minimum.outer(a, b)
        a, b = a - shared.sum(axis=1), b - shared.sum(axis=0)
    if not (a.any() and b.any()):
        return 0.0
    costs, a, b = costs[a > 0][:, b > 0], a[a > 0], b[b > 0]
    u = costs.min(axis=1)
    return a @ u + b @ (costs - u[:, None]).min(axis=0)


@jit
def _relaxed(table, query_weights, rows, weights, offsets):
    """Each word moves to the nearest of the other document; the dearer direction is a lower bound."""
    bounds, bits = np.empty(len(offsets) - 1), table.view(np.int32)  # floats >= 0 order as their bits do
    nearest = np.empty(table.shape[1], np.int32)
    for item in range(len(bounds)):
        nearest[:], outward = 2**31 - 1, 0.0
        for entry in range(offsets[item], offsets[item + 1]):
            row, least = bits[rows[entry]], np.int32(2**31 - 1)
            for word in range(len(row)):
                nearest[word], least = min(nearest[word], row[word]), min(least, row[word])
            outward += weights[entry] * np.int32(least).view(np.float32)
        bounds[item] = max(outward, (query_weights * nearest.view(np.float32)).sum())
    return bounds
