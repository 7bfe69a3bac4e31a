"""Documents that are alike tend to answer the same questions, so the first hits are drawn up, in two steps.

First toward the best, as far as each resembles the leading ones, as in pseudo-relevance feedback:

    d_i ← d_i − FEEDBACK · (d_i − d_1) · f_i / max_j f_j        f_i = Σ_{j ≤ LEADING} cos_ij

Then toward the better ones that resemble it most, as in score regularisation (Diaz, 2005):

    d_i ← d_i − Σ_j a_ij max(d_i − d_j, 0) / (1 + Σ_j a_ij)     a_ij = PULL · cos_ij³ / cos_ii², for j ≠ i

The cosines are between vectors of √count · ln((n + 1) / m), for a stem that is in the signatures of m of
these n hits; cos_ii stands for the greatest of the other cos_ij. No hit passes the best, and none falls
behind a hit that takes no part.
"""

import numpy as np

from ..base import simd, topk
from ..base.jit import jit
from ..base.sorting import sort
from ..measures import Array

HITS = 32
"""So many take part. `_products` holds a row of them in two vectors."""

FEEDBACK, LEADING, PULL = 0.3, 5, 8.0

STEMS = 64
"""The signature of a document is its commonest stems, at most so many."""

HASHES = 2**16


@jit
def signatures(stems: Array, counts: Array, offsets: Array) -> tuple[Array, Array]:
    """The entries and offsets of the signatures of documents, from the stem and the count of each word.

    A stem is the last 16 bits of its key. An entry is that plus 2¹⁶ times its count, up to 255.
    """
    entries, ends = np.empty(len(stems) + 1, np.uint32), np.zeros(len(offsets), np.int64)
    totals = np.zeros(HASHES, np.uint32)
    for item in range(len(offsets) - 1):
        first = size = ends[item]
        for entry in range(offsets[item], offsets[item + 1]):
            entries[size] = stems[entry]
            size += totals[stems[entry]] == 0
            totals[stems[entry]] += counts[entry]
        for place in range(first, size):
            stem = entries[place]
            entries[place], totals[stem] = ~np.uint32(min(totals[stem], 255) << 16 | stem), 0
        sort(entries[first:size], None)  # of the complements, so that the greatest come first
        ends[item + 1] = min(size, first + STEMS)
    kept = np.empty(ends[-1], np.uint32)
    for place in range(len(kept)):
        kept[place] = ~entries[place]
    return kept, ends


@jit
def _products(entries: Array, offsets: Array, slots: Array) -> Array:
    """The inner products of the hits' vectors. `slots` has a 0 for each stem, and is left so.

    A stem that several hits have gets a row of `table`, from 2 on. All others stay at the slot 1.
    """
    hits, room = len(offsets) - 1, len(entries) + 3
    rows, values, rarities = np.empty(room, np.uint32), np.empty(room, np.float32), np.empty(room, np.float32)
    logarithms, products = np.empty(HITS + 1, np.float32), np.empty((hits, HITS), np.float32)
    norms, ends = np.empty(hits, np.float32), np.zeros(hits + 1, np.int64)
    for having in range(1, hits + 1):
        logarithms[having] = np.log((hits + 1) / having)
    count = 2
    for entry in entries:
        stem = np.uint16(entry)
        slots[stem] += 1
        rows[np.uint64(count)] = stem
        count += slots[stem] == 2
    rarities[1] = logarithms[1]
    for row in range(2, count):
        rarities[row] = logarithms[min(slots[rows[row]], hits)]
        slots[rows[row]] = row

    size = 0
    for hit in range(hits):
        norm = np.float32(0)
        for entry in entries[offsets[hit] : offsets[hit + 1]]:
            slot = slots[np.uint16(entry)]
            value = np.sqrt(np.float32(np.int32(entry >> 16))) * rarities[slot]
            rows[np.uint64(size)], values[np.uint64(size)] = slot, value
            size += slot > 1
            norm += value * value
        norms[hit], ends[hit + 1] = norm, size
    for entry in entries:
        slots[np.uint16(entry)] = 0

    table = np.zeros((count, HITS), np.float32)
    for hit in range(hits):
        for place in range(np.uint64(ends[hit]), np.uint64(ends[hit + 1])):
            table[rows[place], np.uint64(hit)] = values[place]
    for hit in range(hits):
        low = high = simd.splat(np.float32(0))
        for place in range(np.uint64(ends[hit]), np.uint64(ends[hit + 1])):
            start, factor = np.int64(rows[place]) * HITS, simd.splat(values[place])
            low = simd.fma(factor, simd.load(table, start), low)
            high = simd.fma(factor, simd.load(table, start + 16), high)
        simd.store(products, hit * HITS, low)
        simd.store(products, hit * HITS + 16, high)
        products[hit, hit] = norms[hit]
    return products


@jit
def _cosines(products: Array) -> Array:
    hits = len(products)
    cosines, scales = np.empty((hits, hits)), np.empty(hits)
    for hit in range(hits):
        scales[hit] = 1 / np.sqrt(np.float64(products[hit, hit]) + 1e-100)
        products[hit, hit] = 0
    for hit in range(hits):
        nearest = 0.0
        for other in range(hits):
            cosines[hit, other] = products[hit, other] * scales[hit] * scales[other]
            nearest = max(nearest, cosines[hit, other])
        cosines[hit, hit] = nearest
    return cosines


@jit
def smooth_hits(distances: Array, names: Array, entries: Array, offsets: Array, slots: Array) -> None:
    """Lower the first of the ascending `distances`, which have these signatures, and sort them again.

    Their `names` move with them, and break ties.
    """
    cosines, hits = _cosines(_products(entries, offsets, slots)), len(offsets) - 1
    fed, pulled, greatest = np.zeros(hits), np.empty(hits), 1e-100
    for hit in range(hits):
        for other in range(min(hits, LEADING)):
            fed[hit] += cosines[hit, other]
        greatest = max(greatest, fed[hit])
    for hit in range(hits):
        fed[hit] = distances[hit] - FEEDBACK * (distances[hit] - distances[0]) * fed[hit] / greatest
    for hit in range(hits):
        total = gain = 0.0
        for other in range(hits):
            cube = cosines[hit, other] ** 3 if other != hit else 0.0
            total += cube
            gain += cube * max(fed[hit] - fed[other], 0.0)
        pulled[hit] = topk.rounded(fed[hit] - gain / (cosines[hit, hit] ** 2 / PULL + total + 1e-100))
    for hit in range(hits):
        place, name = hit, names[hit]
        while place and (pulled[hit], name) < (distances[place - 1], names[place - 1]):
            distances[place], names[place] = distances[place - 1], names[place - 1]
            place -= 1
        distances[place], names[place] = pulled[hit], name
