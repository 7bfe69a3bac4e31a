"""Transport in exact rational arithmetic, for whole orders and weights that are scaled without rounding."""

import math
from fractions import Fraction


def shares(weights):
    weights = [Fraction(weight) for weight in weights]
    total = sum(weights)
    return [weight / total for weight in weights]


def root(value, order):
    """Also of a fraction that no float holds."""
    shift = (value.numerator.bit_length() - value.denominator.bit_length()) // order
    return math.ldexp(float(value / Fraction(2) ** (shift * order)) ** (1 / order), shift)


def along_a_line(places, a, b, order):
    """The quantile formula, for ascending `places`."""
    places, a, b = [Fraction(place) for place in places], shares(a), shares(b)
    total = i = j = 0
    while i < len(a) and j < len(b):
        mass = min(a[i], b[j])
        total += mass * abs(places[i] - places[j]) ** order
        a[i], b[j] = a[i] - mass, b[j] - mass
        i, j = i + (a[i] == 0), j + (b[j] == 0)
    return root(total, order)


def by_shortest_paths(lengths, a, b, order):
    """Successive shortest paths, each found by Bellman and Ford's method, for any matrix of `lengths`."""
    left, n = shares(a) + shares(b), len(a)
    cost = {(i, n + j): Fraction(lengths[i][j]) ** order for i in range(n) for j in range(len(b))}
    flow = dict.fromkeys(cost, 0)
    while any(left):
        arcs = [(*arc, paid) for arc, paid in cost.items()]
        arcs += [(j, i, -paid) for i, j, paid in arcs if flow[i, j]]
        best, changed = {i: (0, [i]) for i in range(n) if left[i]}, True
        while changed:
            changed = False
            for tail, head, paid in arcs:
                if tail in best and (head not in best or best[tail][0] + paid < best[head][0]):
                    best[head], changed = (best[tail][0] + paid, [*best[tail][1], head]), True
        path = min(best[j] for j in range(n, len(left)) if left[j])[1]
        backward = list(zip(path[2::2], path[1::2], strict=False))
        mass = min(left[path[0]], left[path[-1]], *(flow[arc] for arc in backward))
        for arc in zip(path[::2], path[1::2], strict=True):
            flow[arc] += mass
        for arc in backward:
            flow[arc] -= mass
        left[path[0]] -= mass
        left[path[-1]] -= mass
    return root(sum(flow[arc] * cost[arc] for arc in cost), order)


def on_a_tree(tree, a, b):
    """Σ length · |a(below) − b(below)| on a `GivenTree` whose parents come before their children."""
    surplus = [Fraction(0)] * len(tree.parent)
    for node, ours, theirs in zip(tree.nodes, shares(a), shares(b), strict=True):
        surplus[node] += ours - theirs
    for node in range(len(surplus) - 1, 0, -1):
        surplus[tree.parent[node]] += surplus[node]
    return float(sum(Fraction(edge) * abs(mass) for edge, mass in zip(tree.length, surplus, strict=True)))
