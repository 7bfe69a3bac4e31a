"""Relaxed tree transport: only the question's mass moves, each word up its trees until it meets the document.

    distance(q, x) = Σ_e w(e) (1 − s(e, x)) / Σ_e w(e)

    w(e)    = length(e) · q(e) · ln((N + 1) / (n(e) + ½)) · √((c(e) + 1) / (n(e) + 1))
    s(e, x) = max(FLOOR, t / (t + K1 (1 − B + B |x| / mean |x|)))    if t = x(e) > 0, and else 0

q(e) and x(e) count the words below the edge e, and x(e) stops at `MOST`. Of the N documents, n(e) have such a
word, c(e) times in all. With s = 1 wherever x(e) > 0, this is the relaxed Word Mover's Distance of Kusner et
al. (2015) on trees. The logarithm and s are those of BM25 (Robertson and Zaragoza, 2009). The root favours
words that come in bursts, which are those that a text is about (Church and Gale, 1995).
"""

import numpy as np

from ..base.jit import jit
from ..measures import Array

K1, B = 1.2, 0.75

FLOOR = 0.2
"""Without it, a word in a document hundreds of times the mean length would count for nothing."""

MOST = 255

WORD, STEM, PREFIX, CLUSTERS = 0.3, 1.0, 0.5, 0.2
"""The lengths of the edges above a word. Those to its clusters, one a tree, share `CLUSTERS`."""

RARE = 32
"""A word climbs to its clusters only if fewer documents than this have its stem. For a commoner one, words of
like meaning do not improve the hits, and their lists are the longest.
"""

SPELLING_EDGES, STEM_EDGE = 3, 1
"""The edges of the word, its stem and its prefix come first, and those of its clusters after them."""


@jit(inline=True)
def saturation(count: float, relative_length: float) -> float:
    """s, for a `count` above 0 in a document of so many times the mean length."""
    return max(count / (count + K1 * (1 - B) + K1 * B * relative_length), FLOOR)


@jit
def edge_weights(keys: Array, masses: Array, frequencies: Array, documents: int) -> Array:
    """w(e) / Σ w, for the (words, edges) `keys` of a question whose words have these `masses`.

    `frequencies[word, edge]` is n(e) and c(e). A word that only one document has names that document, so
    when it is asked alone, its own edge outweighs all that another document could gain from the others.
    """
    words, edges = keys.shape
    weights, total = np.zeros((words, edges)), 0.0
    for word in range(words):
        for edge in range(edges if frequencies[word, STEM_EDGE, 0] < RARE else SPELLING_EDGES):
            if keys[word, edge]:
                having, occurrences = frequencies[word, edge, 0], frequencies[word, edge, 1]
                rarity = np.log((documents + 1) / (having + 0.5))
                burstiness = np.sqrt((occurrences + 1) / (having + 1))
                length = (
                    (WORD, STEM, PREFIX)[edge]
                    if edge < SPELLING_EDGES
                    else CLUSTERS / (edges - SPELLING_EDGES)
                )
                weights[word, edge] = length * masses[word] * rarity * burstiness
                total += weights[word, edge]
    if words == 1 and frequencies[0, 0, 0] == 1:
        weights[0, 0] += total / FLOOR
        total += total / FLOOR
    for word in range(words):
        for edge in range(edges):
            weights[word, edge] /= total
    return weights
