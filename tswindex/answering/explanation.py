"""Why a document is a hit: which of its words each word of the question met, and what that added."""

import numpy as np

from ..base.rounding import SLACK
from ..hits import Match
from ..measures import Array, Measures
from .formula import MOST, STEM_EDGE, edge_weights, saturation
from .postings import word_counts
from .ranking import Question, Statistics
from .trees import WordTrees


def matches(question: Question, whole: Statistics, document: Measures, trees: WordTrees) -> list[Match]:
    """For those words of a `question` that meet a batch of one `document`."""
    own = trees.vocabulary.words(document.points)
    counts, (length,) = word_counts(document, np.arange(len(own)), trees.space.factors(own))
    places, keys = trees.above(document.points)
    asked = np.isin(keys, question.keys)
    below: dict[int, list[int]] = {}
    for place, key in zip(places[asked].tolist(), keys[asked].tolist(), strict=True):
        below.setdefault(key, []).append(place)
    found, relative_length = [], float(length) / whole.mean_length
    weights = edge_weights(question.keys, question.masses, whole.frequencies, whole.documents)
    for word, edges, own_weights in zip(
        question.words, question.keys.tolist(), weights.tolist(), strict=True
    ):
        climbed = {
            key: weight for key, weight in zip(edges, own_weights, strict=True) if weight and key in below
        }
        added = sum(
            weight * saturation(float(min(counts[below[key]].sum(), MOST)), relative_length)
            for key, weight in climbed.items()
        )
        if reached := [key for key in edges[STEM_EDGE:] if key in climbed]:
            met = sorted(
                (own[place] for place in below[reached[0]]), key=lambda other: (other != word, other)
            )
            found.append(Match(word, tuple(met), added))
    return found


def completed(found: list[list[Match]], distances: Array) -> list[list[Match]]:
    """The matches of each hit, with what similar hits added to give its distance, the greatest gain first."""
    every = []
    for own, distance in zip(found, distances.tolist(), strict=True):
        rest = 1 - distance - sum(match.added for match in own)
        similar = [Match(None, (), rest)] if rest > SLACK - 1 else []
        every.append(sorted(own + similar, key=lambda match: -match.added))
    return every
