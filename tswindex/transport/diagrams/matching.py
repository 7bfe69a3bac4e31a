"""The matching of greatest gain between two tables of points, by shortest augmenting paths.

Its dual gives each point a value of at least 0, with u_x + v_z ≥ gain(x, z). Any such values prove

    W_p^p ≥ Σ mass · (δ^p − value), summed over both diagrams,

and a matching is optimal when it uses only tight pairs and leaves only points of value 0 to the diagonal.
"""

import numpy as np

from ...base.jit import jit
from ...base.simd import at_most, greatest, least, load, maximum, minimum, splat, store, trailing_zeros
from ...measures import Array
from .costs import COST, DUAL, HEIGHT, LANES, MASS, SPARE, Scale, cost, fill_gains, size

_MARGIN = 2.0**-36
"""The share of its terms by which a dual bound is lowered, to cover their rounding."""

_CHEAP_GAINS, _DEAR_GAINS = 2**16, 2**25
"""How many gains are kept: few at orders 1 and 2, where computing one beats fetching it from memory."""

_START, _USED, _CLOSED, _SEEN, _FROM, _SLOT, _QUEUE, _KEPT, _LINKS = range(9)
"""The rows of `links`. For z: where a point's slots start, how many it uses, and the points closed so far.
For x: the last search to reach a point, the point of z and the slot that led there, the points in the order
reached, and those whose gains are kept."""

_DISTANCE, _VIA, _OPEN, _FINAL, _BASE, _REACH = range(6)
"""The rows of `reach`. For z: the least slack of a path to a point, the place in the queue of the point
before it, its value (infinite once closed), and its slack when closed. For x: slack plus value."""


@jit
def start(x: Array, z: Array, metric: Scale) -> float:
    """Give every point its cost, a feasible value and its whole mass to spare; return the bound they prove.

    The values of `z` start as those of the problem on a line that knows only each δ. Then each side in turn
    takes the least values that the other allows.
    """
    n, m, width = size(x), size(z), z.shape[1]
    for i in range(n):
        x[COST, i] = cost(x[HEIGHT, i], metric)
    for j in range(m):
        z[COST, j] = cost(z[HEIGHT, j], metric)
    _values_on_line(x, z, metric)
    gains, zero = np.empty(width), splat(0.0)
    for j in range(0, width, LANES):
        store(z, DUAL * width + j, zero)
    for i in range(n):
        fill_gains(x, i, z, metric, gains)
        best = zero
        for j in range(0, width, LANES):
            best = maximum(best, load(gains, j) - load(z, SPARE * width + j))
        x[DUAL, i] = greatest(best)
        value = splat(x[DUAL, i])
        for j in range(0, width, LANES):
            store(z, DUAL * width + j, maximum(load(z, DUAL * width + j), load(gains, j) - value))
    for table in (x, z):
        for i in range(table.shape[1]):
            table[SPARE, i] = table[MASS, i]
    return _proven(x, n) + _proven(z, m)


@jit(inline=True)
def _proven(table: Array, count: int) -> float:
    bound = 0.0
    for i in range(count):
        bound += table[MASS, i] * (table[COST, i] * (1 - _MARGIN) - table[DUAL, i] * (1 + _MARGIN))
    return bound


@jit(inline=True)
def _values_on_line(x: Array, z: Array, metric: Scale) -> None:
    """Put in z[SPARE] the values that are optimal when the k-th highest points of both are matched."""
    n, m = size(x), size(z)
    i, left, potential = 0, x[MASS, 0], 0.0
    for j in range(m):
        z[SPARE, j] = z[COST, j] - potential
        left -= z[MASS, j]
        while left < 0 and i < n:
            i += 1
            left += x[MASS, i]
        last, first = x[HEIGHT, i], x[HEIGHT, i + 1 if left == 0 and i < n else i]
        high, low = z[HEIGHT, j], z[HEIGHT, j + 1]
        step = cost(abs(last - low), metric) - cost(abs(last - high), metric)
        potential += 0.5 * (step + cost(abs(first - low), metric) - cost(abs(first - high), metric))
    for j in range(m):
        z[SPARE, j] = max(z[SPARE, j] + potential, 0.0)


@jit
def place(x: Array, z: Array, pairs: Array, metric: Scale, budget: float) -> tuple[Array, float]:
    """Match each point of `x` or bring its value to 0, and take the rise of the bound off `budget`.

    Once both sides have had their turn the pairs are optimal, and the SPARE masses go to the diagonal. It
    gives up when the budget is below 0. Pairs are rows (point, point, mass).
    Those so far have x first, and are returned with z first. A point of z holds its partners
    in a run of slots, each a point of x and a mass.
    """
    n, m, width = size(x), size(z), z.shape[1]
    links = np.empty((_LINKS, max(n, m) + 1), np.int64)
    links[_START, 0] = 0
    for j in range(m):
        links[_START, j + 1], links[_USED, j] = links[_START, j] + int(min(z[MASS, j], n)), 0
    for i in range(n):
        links[_SEEN, i] = links[_KEPT, i] = -1
    owners, flows = np.empty(links[_START, m], np.int64), np.empty(links[_START, m])
    for k in range(len(pairs)):
        _add_flow(links, owners, flows, int(pairs[k, 0]), int(pairs[k, 1]), pairs[k, 2])

    kept = min(n, (_CHEAP_GAINS if metric[1] == 1 or metric[1] == 2 else _DEAR_GAINS) // width + 1)
    gains, reach = np.empty((kept, width)), np.empty((_REACH, max(x.shape[1], width)))
    for j in range(width):
        reach[_OPEN, j] = z[DUAL, j] if j < m else np.inf
    search = 0
    for root in range(n):
        while x[SPARE, root] > 0 and x[DUAL, root] > 0 and budget >= 0:
            search += 1
            value, spare = x[DUAL, root], x[SPARE, root]
            i, j = _find_path(x, z, root, search, metric, links, owners, flows, gains, reach)
            _augment(x, z, root, i, j, links, owners, flows, reach)
            budget -= spare * (value - x[DUAL, root])

    count = 0
    for j in range(m):
        count += links[_USED, j]
    pairs, count = np.empty((count, 3)), 0
    for j in range(m):
        for slot in range(links[_START, j], links[_START, j] + links[_USED, j]):
            if flows[slot] > 0:
                pairs[count, 0], pairs[count, 1], pairs[count, 2] = j, owners[slot], flows[slot]
                count += 1
    return pairs[:count], budget


@jit(inline=True)
def _find_path(
    x: Array,
    z: Array,
    root: int,
    search: int,
    metric: Scale,
    links: Array,
    owners: Array,
    flows: Array,
    gains: Array,
    reach: Array,
) -> tuple[int, int]:
    """Dijkstra's search from `root`, after which the values change so that the path found is tight.

    It ends at (i, −1), a point of x that goes to the diagonal, or at (−1, j), a point of z with spare mass.
    """
    width = z.shape[1]
    for j in range(0, width, LANES):
        store(reach, _DISTANCE * reach.shape[1] + j, splat(np.inf))
    links[_QUEUE, 0], links[_SEEN, root], reach[_BASE, root] = root, search, 0.0
    scanned, queued, closed, shortest, end = 0, 1, 0, 0.0, (root, -1)
    while True:
        while scanned < queued:
            i = links[_QUEUE, scanned]
            place = i if i < len(gains) else i % len(gains)
            if links[_KEPT, place] != i:
                links[_KEPT, place] = i
                fill_gains(x, i, z, metric, gains[place])
            _relax(gains, place, reach[_BASE, i], scanned, reach)
            scanned += 1
        slack, j = _nearest(reach, width)
        if not slack < shortest:
            break
        if z[SPARE, j] > 0:
            shortest, end = slack, (-1, j)
            break
        reach[_FINAL, j], reach[_DISTANCE, j], reach[_OPEN, j] = slack, np.inf, np.inf
        links[_CLOSED, closed] = j
        closed += 1
        for slot in range(links[_START, j], links[_START, j] + links[_USED, j]):
            i = owners[slot]
            if flows[slot] > 0 and links[_SEEN, i] != search:
                links[_SEEN, i], links[_FROM, i], links[_SLOT, i], links[_QUEUE, queued] = search, j, slot, i
                reach[_BASE, i] = slack + x[DUAL, i]
                queued += 1
                if reach[_BASE, i] < shortest:
                    shortest, end = reach[_BASE, i], (i, -1)
    for k in range(queued):
        x[DUAL, links[_QUEUE, k]] = reach[_BASE, links[_QUEUE, k]] - shortest
    for k in range(closed):
        j = links[_CLOSED, k]
        reach[_OPEN, j] = z[DUAL, j] = z[DUAL, j] + max(shortest - reach[_FINAL, j], 0.0)
    return end


@jit(inline=True)
def _relax(gains: Array, place: int, base: float, turn: int, reach: Array) -> None:
    """Shorten the paths that are better through the point whose gains are `gains[place]`."""
    width, stride = gains.shape[1], reach.shape[1]
    start, label, endless = splat(base), splat(float(turn)), splat(np.inf)
    for j in range(0, width, LANES):
        old = load(reach, _DISTANCE * stride + j)
        new = start - load(gains, place * width + j) + load(reach, _OPEN * stride + j)
        store(reach, _DISTANCE * stride + j, minimum(new, old))
        shorter = minimum(label, (old - new) * endless)  # the label where new < old, elsewhere −∞ or NaN
        store(reach, _VIA * stride + j, maximum(shorter, load(reach, _VIA * stride + j)) if turn else label)


@jit(inline=True)
def _nearest(reach: Array, width: int) -> tuple[float, int]:
    """The least slack of an open point of z, and the first such point."""
    best = splat(np.inf)
    for j in range(0, width, LANES):
        best = minimum(load(reach, _DISTANCE * reach.shape[1] + j), best)
    slack, j = least(best), 0
    while not at_most(load(reach, _DISTANCE * reach.shape[1] + j), splat(slack)):
        j += LANES
    return slack, j + trailing_zeros(at_most(load(reach, _DISTANCE * reach.shape[1] + j), splat(slack)))


@jit(inline=True)
def _augment(
    x: Array, z: Array, root: int, i: int, j: int, links: Array, owners: Array, flows: Array, reach: Array
) -> None:
    """Move as much mass as fits along the path from `root` to the end (i, j) that `_find_path` gave."""
    if i == root:
        return
    last = i if j < 0 else links[_QUEUE, int(reach[_VIA, j])]
    mass, point = x[SPARE, root] if j < 0 else min(x[SPARE, root], z[SPARE, j]), last
    while point != root:
        mass = min(mass, flows[links[_SLOT, point]])
        point = links[_QUEUE, int(reach[_VIA, links[_FROM, point]])]
    x[SPARE, root] -= mass
    if j < 0:
        x[SPARE, last] += mass
    else:
        z[SPARE, j] -= mass
        _add_flow(links, owners, flows, last, j, mass)
    while last != root:
        j = links[_FROM, last]
        flows[links[_SLOT, last]] -= mass
        last = links[_QUEUE, int(reach[_VIA, j])]
        _add_flow(links, owners, flows, last, j, mass)


@jit(inline=True)
def _add_flow(links: Array, owners: Array, flows: Array, i: int, j: int, mass: float) -> None:
    """Add to the pair (i, j), in its own slot, or else an emptied one, or else the next."""
    free = end = links[_START, j] + links[_USED, j]
    for slot in range(links[_START, j], end):
        if owners[slot] == i:
            flows[slot] += mass
            return
        if flows[slot] == 0:
            free = slot
    owners[free], flows[free] = i, mass
    links[_USED, j] += free == end
