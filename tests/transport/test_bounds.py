"""Every lower bound, on the same hard inputs: it is never above the true distance, and it is not vacuous.

A bound that a metric lists needs a line in `BOUNDS`. An adapter takes a problem, an order and a threshold,
and gives a bound for each item. One that only says "beyond the threshold" counts as that, and silence as 0.
"""

from collections.abc import Callable
from functools import cache, partial
from itertools import product
from typing import NamedTuple
from unittest.mock import patch

import made_up
import numpy as np
import pytest
from cascades import bounds_of, view
from hard_inputs import INPUTS, MASS
from oracles import diagram_distance, spanning_tree, transported
from scipy.spatial.distance import cdist

import tswindex as tw
from tswindex.base.rounding import SLACK
from tswindex.transport.bounds import coarse_dual, rwmd, table_dual, tangent
from tswindex.transport.bounds.cloud_dual import CLOUD_DUAL
from tswindex.transport.bounds.coarse_dual import COARSE_DUAL
from tswindex.transport.bounds.diagram_dual import DIAGRAM_DUAL
from tswindex.transport.bounds.hausdorff import HAUSDORFF
from tswindex.transport.bounds.persistence import PERSISTENCE
from tswindex.transport.bounds.rwmd import RWMD
from tswindex.transport.bounds.sliced import SLICED
from tswindex.transport.bounds.table_dual import TABLE_DUAL
from tswindex.transport.bounds.tangent import TANGENT
from tswindex.transport.bounds.tree_dual import TREE_DUAL
from tswindex.transport.bounds.tree_sums import TREE_SUMS
from tswindex.transport.costs import CostScale, cost_matrix
from tswindex.transport.metric import Query
from tswindex.transport.solvers.diagrams import assignment, costs
from tswindex.transport.solvers.simplex import dual_value

ORDERS = 1, 1.5, 2, 8, 32


# The problems: those inputs as items of each kind, with their true distances.


class Problem:
    """A query and some items under the metric of a space."""

    def __init__(self, space, items, distance):
        batch = space.read(items, space.empty_domain())
        self.metric, self.size = space.metric(batch.domain), len(items) - 1
        self.query, self.stored = batch.measures.span(0, 1), batch.measures.span(1, len(items))
        self.truth = cache(lambda order: np.array([distance(at, order) for at in range(1, len(items))]))
        self.segment = view(self.stored)

    def asked(self, order):
        return Query(self.metric, self.query, order)

    def items(self):
        return [self.stored.span(at, at + 1) for at in range(self.size)]


def mass_distance(sets, lengths):
    return lambda at, order: transported(lengths(at), sets[0][1], sets[at][1], order) / MASS ** (1 / order)


def clouds(sets):
    distance = mass_distance(sets, lambda at: cdist(sets[0][0], sets[at][0]))
    return Problem(tw.PointClouds(), [tw.Measure(*item) for item in sets], distance)


def vocabulary(sets):
    """The distinct points, and each item as its rows of them and as a histogram."""
    points, rows = np.unique(np.vstack([points for points, _ in sets]), axis=0, return_inverse=True)
    rows = np.split(rows.ravel(), np.cumsum([len(weights) for _, weights in sets])[:-1])
    counts = [np.bincount(own, item[1], len(points)) for own, item in zip(rows, sets, strict=True)]
    return points, rows, counts


def words(sets):
    points, _, counts = vocabulary(sets)
    return Problem(
        tw.Histograms(points), counts, mass_distance(sets, lambda at: cdist(sets[0][0], sets[at][0]))
    )


def taxa(sets):
    points, rows, counts = vocabulary(sets)
    parent, length, paths = spanning_tree(points)
    nodes = np.arange(len(points))
    space = tw.Phylogeny(tw.GivenTree(parent, length, nodes, nodes.tolist()))
    return Problem(space, counts, mass_distance(sets, lambda at: paths[np.ix_(rows[0], rows[at])]))


def diagrams(sets, norm, layered=False):
    """A heavy point comes up to three times. The last diagram has no finite points.

    With `layered`, every other point is of dimension 1, and each diagram has a point that never dies.
    """
    items = []
    for points, weights in [*sets, (sets[0][0], np.zeros(len(sets[0][1]), int))]:
        rows = np.column_stack([points, np.arange(len(points)) % 2 * layered])
        rows = rows.repeat(np.ceil(weights / MASS * len(weights) / 1.5).clip(0, 3).astype(int), axis=0)
        items.append(np.vstack([rows, [[points[0, 0], np.inf, 0]]]) if layered else rows)

    def matched(lengths, order):
        return transported(lengths, np.ones(len(lengths)), np.ones(len(lengths)), order)

    return Problem(
        tw.Diagrams(norm), items, lambda at, p: diagram_distance(items[0], items[at], norm, p, matched)
    )


KINDS = {
    "clouds on a line": (clouds, 1),
    "clouds": (clouds, 3),
    "clouds in many dimensions": (clouds, 40),
    "words in the plane": (words, 2),
    "words": (words, 30),
    "taxa": (taxa, 2),
    "diagrams": (partial(diagrams, norm=2), 2),
    "diagrams under norm 1": (partial(diagrams, norm=1), 2),
    "layered diagrams under norm inf": (partial(diagrams, norm=np.inf, layered=True), 2),
}
CLOUDS, WORDS = ["clouds on a line", "clouds"], ["words in the plane", "words", "clouds in many dimensions"]
DIAGRAMS = [kind for kind in KINDS if "diagrams" in kind]


@cache
def problem_of(kind, name):
    make, axes = KINDS[kind]
    return make(INPUTS[name](np.random.default_rng(axes), axes))


# The adapters.


def listed(*bounds, potential=False):
    """The last of some `bounds`, after the others. Small inputs take the steps that large ones do."""

    def adapter(problem, order, threshold):
        query, segment = problem.asked(order), problem.segment if len(bounds) > 1 else view(problem.stored)
        worth = 0 if potential else np.inf
        with (
            patch.object(rwmd, "_WORTH_A_POTENTIAL", worth),
            patch.object(table_dual, "_WORTH_A_TABLE", 0),
            patch.object(coarse_dual, "MAX_BOUNDED", 0),
            patch.object(tangent, "_FAR", 0),
        ):
            return [bounds_of(bound, query, segment, threshold) for bound in bounds][-1]

    adapter.bound = bounds[-1]
    return adapter


def early_stop(problem, order, threshold):
    found = problem.metric.solve(problem.asked(order), problem.stored, np.arange(problem.size), threshold)
    return np.where(np.isinf(found), threshold, 0)


def simplex_dual(problem, order, threshold):
    """From the solver's own guess at the potentials, and then from one far off."""
    bounds, query = [], problem.query
    for item in problem.items():
        cost, unit = cost_matrix(query.points, item.points, order)
        guesses = cost.min(axis=0), cost.min(axis=0) + 1e6 * cost.max()
        value = max(dual_value(cost, query.weights, item.weights, guess, guess.copy()) for guess in guesses)
        bounds.append(unit * max(value, 0) ** (1 / order))
    return np.array(bounds)


def matching_dual(problem, order, threshold):
    """Of the finite points of dimension 0, in units of the most persistent."""
    norm, bounds = problem.metric.norm, []
    for item in problem.items():
        finite = (side.only(side.points[:, 2] == 0) for side in (problem.query, item))
        x, z = (costs.ranked(costs.Diagram(side.points, side.weights), norm) for side in finite)
        unit = max(x.delta[0], z.delta[0]) or 1.0
        bounds.append(
            unit * max(assignment.initialise(x, z, CostScale(norm, order, 1 / unit)), 0) ** (1 / order)
        )
    return np.array(bounds)


class Bound(NamedTuple):
    adapter: Callable
    kinds: list[str]
    floor: float
    """The share of the distance that it reaches for a quarter of the plain items, at orders 1, 2 and ∞."""
    orders: tuple[float, ...] = ORDERS


BOUNDS = {
    "sliced": Bound(listed(SLICED), [*CLOUDS, WORDS[0]], 0.8),
    "cloud dual": Bound(listed(CLOUD_DUAL), CLOUDS, 0.95),
    "coarse dual": Bound(listed(COARSE_DUAL), CLOUDS, 0.8),
    "cloud early stop": Bound(early_stop, ["clouds"], 0.2),
    "simplex dual": Bound(simplex_dual, CLOUDS, 0.35),
    "persistence": Bound(listed(PERSISTENCE), DIAGRAMS, 0.2, (*ORDERS, np.inf)),
    "Hausdorff": Bound(listed(HAUSDORFF), DIAGRAMS, 0.7, (np.inf,)),
    "diagram dual": Bound(listed(DIAGRAM_DUAL), DIAGRAMS, 0.95),
    "diagram dual after the scan": Bound(listed(PERSISTENCE, DIAGRAM_DUAL), DIAGRAMS, 0.95),
    "diagram early stop": Bound(early_stop, DIAGRAMS, 0.8, (*ORDERS, np.inf)),
    "matching dual": Bound(matching_dual, DIAGRAMS, 0.45),
    "RWMD": Bound(listed(RWMD), WORDS, 0.45),
    "RWMD with a potential": Bound(listed(RWMD, potential=True), WORDS, 0.55),
    "table dual": Bound(listed(TABLE_DUAL), WORDS, 0.9),
    "table dual after the scan": Bound(listed(RWMD, TABLE_DUAL, potential=True), WORDS, 0.9),
    "tangent": Bound(listed(TANGENT), ["clouds in many dimensions"], 0.5),
    "word early stop": Bound(early_stop, WORDS, 0.8),
    "tree sums": Bound(listed(TREE_SUMS), ["taxa"], 0.8),
    "tree dual": Bound(listed(TREE_DUAL), ["taxa"], 0.95, ORDERS[1:]),
    "tree early stop": Bound(early_stop, ["taxa"], 0.8, ORDERS[1:]),
}

CASES = [(name, kind) for name, bound in BOUNDS.items() for kind in bound.kinds]


@cache
def trials(name, kind, inputs, order):
    """The true distances, some thresholds, and a row of bounds for each. Most are just above a distance."""
    problem = problem_of(kind, inputs)
    true = problem.truth(order)
    some = np.unique(true)[:: len(np.unique(true)) // 14 + 1]
    thresholds = [
        0.0,
        np.inf,
        *some * (1 + 2.0**-30),
        *np.median(true) * np.array([1e-3, 0.5, 0.8, 0.98, 30]),
    ]
    return (
        true,
        thresholds,
        np.array([BOUNDS[name].adapter(problem, float(order), threshold) for threshold in thresholds]),
    )


@pytest.mark.parametrize(("name", "kind"), CASES)
def test_a_bound_is_never_above_the_distance(name, kind):
    """Beyond `SLACK`, that is, which every search allows. A bound that is NaN fails too."""
    faults = []
    for inputs, order in product(INPUTS, BOUNDS[name].orders):
        true, thresholds, bounds = trials(name, kind, inputs, order)
        for at, item in np.argwhere(~(bounds <= true * SLACK))[:1]:
            faults.append(
                f"{inputs}, order {order}, threshold {thresholds[at]}: {bounds[at, item]} > {true[item]}"
            )
    assert not faults, "\n".join(faults)


def shares(name, kind, inputs, order):
    """The greatest share of each distance that the bound reaches under any threshold."""
    true, _, bounds = trials(name, kind, inputs, order)
    return bounds.max(axis=0)[true > 0] / true[true > 0]


@pytest.mark.parametrize("name", BOUNDS)
def test_a_bound_is_not_vacuous(name):
    """It is also within 2% somewhere, or else the test above could not tell that it had grown too large."""
    bound = BOUNDS[name]
    for kind, order in product(bound.kinds, bound.orders):
        assert 2 < order < np.inf or np.quantile(shares(name, kind, "plain", order), 0.75) >= bound.floor, (
            kind,
            order,
        )
    assert max(shares(name, *trial).max() for trial in product(bound.kinds, INPUTS, bound.orders)) > 0.98


def test_every_bound_of_every_metric_is_tested():
    metrics = {type(problem_of(kind, "plain").metric) for kind in KINDS}
    assert metrics == {
        type(space.metric(space.empty_domain())) for space in map(made_up.space, made_up.SPACES)
    }
    for kind, order in [*product(KINDS, ORDERS), *product(DIAGRAMS, [np.inf])]:
        problem = problem_of(kind, "plain")
        tested = {getattr(own.adapter, "bound", None) for own in BOUNDS.values() if kind in own.kinds}
        assert tested >= set(problem.metric.bounds(problem.asked(order))), kind
