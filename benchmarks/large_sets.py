"""Large sets, as streams, derived from the real ones by recombining and perturbing.

Each item has two parents of one class, and takes each of their words or points with probability one half.
A stream's first n items do not depend on its length. Another seed gives items to query with.
"""

from functools import cache
from itertools import count, islice

import numpy as np

from tswindex.measures import gather, offsets_of

from . import corpora, harness

CHUNK = 2_000
SWAPPED = 0.1
"""This share of the words is replaced by words drawn from the whole corpus."""
JITTER = 0.05
"""A point moves by a normal step of this many times its persistence."""


parent_corpus = cache(corpora.Corpus)


def offspring(sizes, labels, rng):
    """The offsets of a piece of new items, and which of the parents' entries they take."""
    order = labels.argsort(kind="stable")
    ordered = labels[order]
    first = rng.integers(len(order), size=CHUNK)
    second = rng.integers(ordered.searchsorted(ordered[first]), ordered.searchsorted(ordered[first], "right"))
    offsets, entries = gather(offsets_of(sizes), order[np.column_stack([first, second]).ravel()])
    taken = rng.random(len(entries)) < 0.5
    taken[offsets[:-1:2]] = True  # so that no item is empty
    return offsets_of(taken)[offsets[::2]].tolist(), entries[taken]


def stream(entries, sizes, labels, perturb, length, seed):
    sizes, labels = np.array(sizes), np.unique(labels, return_inverse=True)[1]

    def items():
        for piece in count():
            rng = np.random.default_rng([seed, piece])
            offsets, taken = offspring(sizes, labels, rng)
            changed = perturb(entries[taken], rng)
            yield from map(changed.__getitem__, map(slice, offsets, offsets[1:]))

    return islice(items(), length)


def documents(name, length, seed=0):
    """Texts: about 7 words from "wordnet", or 140 from "20news"."""
    corpus = parent_corpus(name)
    words = np.array([word for document in corpus.stored for word in document], object)

    def perturb(taken, rng):
        swapped = np.flatnonzero(rng.random(len(taken)) < SWAPPED)
        taken[swapped] = rng.choice(words, len(swapped))
        return taken.tolist()

    return map(" ".join, stream(words, list(map(len, corpus.stored)), corpus.labels, perturb, length, seed))


def diagrams(length, seed=0, name="mnist"):
    """Diagrams; those of MNIST have about 10 points."""
    parents, labels = harness.point_sets(name)

    def perturb(points, rng):
        return points + JITTER * np.diff(points) * rng.normal(size=points.shape)

    return stream(np.concatenate(parents), [len(parent) for parent in parents], labels, perturb, length, seed)
