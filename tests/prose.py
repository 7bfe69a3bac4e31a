"""Made-up documents whose words have forms, share prefixes, and follow Zipf's law."""

from itertools import product

import numpy as np

import tswindex as tw

ROOTS = [
    "".join(parts)
    for parts in product(["b", "dr", "k", "pl", "st"], ["amb", "ork", "ult"], ["", "ax", "axon"])
]
WORDS = [root + ending for root in ROOTS for ending in ("", "s", "ing")] + [
    f"x{number}" for number in range(200)
]


def space(**settings):
    vectors = np.random.default_rng(0).normal(size=(len(WORDS), 8))
    return tw.Documents(dict(zip(WORDS, vectors, strict=True)), **settings)


def words(rng, count):
    return [WORDS[place] for place in (len(WORDS) * rng.random(count) ** 3).astype(int)]


def documents(rng, count):
    """Of 1 to about 400 words, of which some word occurs once. One in ten repeats an earlier one."""
    found = []
    while len(found) < count:
        own = words(rng, int(np.exp(6 * rng.random() ** 2)))
        if found and rng.random() < 0.1:
            found.append(found[rng.integers(len(found))])
        elif any(own.count(word) == 1 for word in own):
            found.append(own)
    return found


def questions(rng, count):
    """Some have a word without a vector."""
    return [words(rng, rng.integers(1, 9)) + ["bambed"] * (rng.random() < 0.2) for _ in range(count)]
