"""Every lower bound, on the same hard inputs: it is never above the true distance, and it is not vacuous.

A bound joins by a line in `BOUNDS`. Its adapter takes a problem, an order and a limit, and gives a bound for
each item. One that only says "beyond the limit" counts as the limit, and one that says nothing as 0.
"""

from collections.abc import Callable
from functools import cache, cached_property, partial
from itertools import product
from typing import NamedTuple

import made_up
import numpy as np
import pytest
from hard_inputs import INPUTS, MASS
from oracles import diagram_distance, spanning_tree, transported
from scipy.spatial.distance import cdist
from searchers import as_rows, build

import tswindex as tw
from tswindex.backends import codes
from tswindex.backends.dense import DenseSearcher
from tswindex.base import topk
from tswindex.registry import SEARCHERS, SPACES, resolve
from tswindex.transport.costs import cost_matrix
from tswindex.transport.diagrams import costs, matching
from tswindex.transport.metric import Pool
from tswindex.transport.solver.duals import column_minima, tighten
from tswindex.transport.words import settling

ORDERS = 1, 1.5, 2, 8, 32


# The problems: those inputs as items of each kind, with their true distances.


class Problem:
    """A query and some items under the ground of a space."""

    def __init__(self, space, items, distance):
        batch = space.read(items, space.empty_domain())
        self.space, self.ground, self.size = space, space.metric(batch.domain), len(items) - 1
        self.query, self.stored = batch.measures.span(0, 1), batch.measures.span(1, len(items))
        self.truth = cache(lambda order: np.array([distance(at, order) for at in range(1, len(items))]))

    @cached_property
    def pool(self):
        return Pool(self.stored, self.ground.summarise(self.stored), np.ones(self.size, bool), 0)

    def probe(self, order):
        return self.ground.probe(self.query, order)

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


class Rows:
    """A query and some rows under the ℓ1 distance: points of the input, with zeros between if `sparse`."""

    def __init__(self, sets, sparse=False):
        rows = np.vstack([points[:6] for points, _ in sets])
        rows = rows[np.arange(max(len(rows), 41)) % len(rows)]  # so that no back end simply scans them
        if sparse:
            spread = np.zeros((len(rows), 9 * rows.shape[1]))
            spread[:, 8::9] = rows
            rows = spread
        self.query, self.stored, self.size = as_rows(rows[:1], sparse), rows[1:], len(rows) - 1
        self.truth = cache(lambda order: cdist(rows[:1], rows[1:], "cityblock")[0])
        self.searcher = cache(partial(self._searcher, sparse=sparse))

    def _searcher(self, kind, sparse):
        arrays = build(kind, self.stored, sparse)
        if kind is DenseSearcher:
            arrays["rows"] = np.empty((0, 0))  # with rows of its own, it shows no bounds
        return kind(arrays, self.size)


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
    "narrow rows": (Rows, 3),
    "wide rows": (Rows, 300),
    "sparse rows": (partial(Rows, sparse=True), 1100),  # more columns than a sketch has buckets
}
CLOUDS, WORDS = ["clouds on a line", "clouds"], ["words in the plane", "words", "clouds in many dimensions"]
DIAGRAMS, ROWS = ([kind for kind in KINDS if word in kind] for word in ("diagrams", "rows"))


@cache
def problem_of(kind, name):
    make, axes = KINDS[kind]
    return make(INPUTS[name](np.random.default_rng(axes), axes))


# The adapters.


def filled(problem, items, bounds, rest):
    found = np.full(problem.size, float(rest))
    found[items] = bounds
    return found


def scan(problem, order, limit):
    return filled(problem, *problem.probe(order).scan(problem.pool, limit), limit)


def screen(problem, order, limit):
    bounds = np.zeros(problem.size)
    if 0 < limit < np.inf:
        problem.probe(order).screen(problem.pool, np.arange(problem.size), bounds, limit)
    return bounds


def early_stop(problem, order, limit):
    probe = problem.probe(order)
    found = [probe.distance(item.points, item.weights, limit) for item in problem.items()]
    return np.where(np.isinf(found), limit, 0)


def on_words(problem, order):
    """The probe and the pool on a vocabulary, which clouds in many dimensions have within theirs."""
    probe = problem.probe(order)
    return (
        probe._on_words(problem.pool) if isinstance(problem.space, tw.PointClouds) else (probe, problem.pool)
    )


def word_scan(problem, order, limit, priced=False):
    probe, pool = on_words(problem, order)
    probe.scan(pool, 0.0)
    if priced:
        probe.scanner._set_prices(pool.summary["typical"][: probe.scanner.table.room // 4 + 1])
    return filled(problem, *probe.scanner.scan(pool, limit), limit)


def word_duals(problem, order, limit, stage):
    probe, pool = on_words(problem, order)
    probe.scan(pool, 0.0)  # without a scan, small items get no duals
    known = probe.tighten(pool, np.arange(problem.size), np.zeros(problem.size), limit, 1)[0]
    return np.where(known.stages == settling.STAGES.index(stage), known.bounds, 0)


def word_stop(problem, order, limit):
    (probe, pool), size = on_words(problem, order), problem.size
    known, unit = probe.tighten(pool, np.arange(size), np.zeros(size), np.inf, size)
    found, (distances, positions) = np.zeros(size), topk.empty(size, 1, limit / topk.SLACK)
    for at in range(size):
        counts, top = np.zeros(len(settling.STAGES), np.int64), (distances[at], positions[at])
        settling.settle(*probe._arrays(pool), known, unit, np.array([at]), 0, top, counts)
        found[at] = limit if counts[settling.STAGES.index("stopped early")] else 0
    return found


def solver_dual(problem, order, limit):
    """From the solver's own guess at the duals, and then from one far off."""
    bounds, query = [], problem.query
    for item in problem.items():
        cost, unit = cost_matrix(query.points, item.points, order)
        guesses = column_minima(cost), column_minima(cost) + 1e6 * cost.max()
        value = max(tighten(cost, query.weights, item.weights, guess) for guess in guesses)
        bounds.append(unit * max(value, 0) ** (1 / order))
    return np.array(bounds)


def starting_dual(problem, order, limit):
    """Of the finite points of dimension 0, at the scale of the most persistent."""
    norm, bounds = problem.ground.norm, []
    for item in problem.items():
        x, z = (
            costs.tabulate(side.points[side.points[:, 2] == 0], side.weights[side.points[:, 2] == 0], norm)
            for side in (problem.query, item)
        )
        scale = max(x[costs.HEIGHT, 0], z[costs.HEIGHT, 0]) or 1.0
        bounds.append(scale * max(matching.start(x, z, (norm, order, 1 / scale)), 0) ** (1 / order))
    return np.array(bounds)


def back_end(problem, order, limit, name, k=None):
    """With room for all rows, those not proposed are beyond the limit. A small `k` makes FAISS propose."""
    searcher, found = problem.searcher(resolve(SEARCHERS[name])), np.full(problem.size, 0.0 if k else limit)

    def recheck(offsets, items, bounds):
        found[items[offsets[0] : offsets[1]]] = bounds[offsets[0] : offsets[1]]

    top = topk.empty(1, k or problem.size, limit / topk.SLACK)
    searcher.search(problem.query, np.ones(problem.size, bool), 0, top, recheck, 1e-9)
    return found


def coarse_codes(problem, order, limit):
    searcher = problem.searcher(DenseSearcher)
    lower = codes.scan(searcher._coarse, *searcher._fold(problem.query))[0, : problem.size]
    return lower.astype(float) * searcher._coarse[-1] * searcher._fold.unit


class Bound(NamedTuple):
    adapter: Callable
    kinds: list[str]
    stage: str | None
    """Its name in the `stages` of the grounds of those kinds."""
    floor: float
    """The share of the distance that it reaches for a quarter of the plain items, at orders up to 2."""
    orders: tuple[float, ...] = ORDERS


BOUNDS = {
    "projections": Bound(scan, CLOUDS, "quick bound", 0.8),
    "coded scan": Bound(scan, ["clouds in many dimensions"], "quick bound", 0.85),
    "cloud screen": Bound(screen, CLOUDS, "Sinkhorn dual", 0.95),
    "cloud early stop": Bound(early_stop, CLOUDS, "stopped early", 0.2),
    "solver dual": Bound(solver_dual, CLOUDS, None, 0.35),
    "persistence blocks": Bound(scan, DIAGRAMS, "persistence", 0.2),
    "diagram screen": Bound(screen, DIAGRAMS, "Sinkhorn dual", 0.95),
    "diagram early stop": Bound(early_stop, DIAGRAMS, "stopped early", 0.8),
    "starting dual": Bound(starting_dual, DIAGRAMS, None, 0.45),
    "word scan": Bound(word_scan, WORDS, None, 0.45),
    "word scan with prices": Bound(partial(word_scan, priced=True), WORDS, None, 0.55),
    "word scan after projections": Bound(scan, WORDS[:1], "nearest word", 0.9),
    "nearest word": Bound(partial(word_duals, stage="nearest word"), WORDS[:2], "nearest word", 0.5),
    "two-step dual": Bound(partial(word_duals, stage="two-step dual"), WORDS[:2], "two-step dual", 0.55),
    "word Sinkhorn dual": Bound(partial(word_duals, stage="Sinkhorn dual"), WORDS, "Sinkhorn dual", 0.9),
    "word early stop": Bound(word_stop, WORDS, "stopped early", 0.8),
    "tree distance": Bound(scan, ["taxa"], "tree distance", 0.8),
    "tree duals": Bound(screen, ["taxa"], "Sinkhorn dual", 0.95, ORDERS[1:]),
    "tree early stop": Bound(early_stop, ["taxa"], "stopped early", 0.8, ORDERS[1:]),
    "coarse codes": Bound(coarse_codes, ROWS, None, 0.2, (1,)),
}
for backend, path in SEARCHERS.items():
    adapter = partial(back_end, name=backend)
    if resolve(path).exact:
        BOUNDS[backend] = Bound(adapter, ROWS, None, 0.85, (1,))
    else:  # its sketches of sparse rows give no bound, and it proposes few rows
        BOUNDS[f"{backend} scan"] = Bound(adapter, ROWS[:2], None, 0.65, (1,))
        BOUNDS[f"{backend} candidates"] = Bound(partial(adapter, k=1), ROWS, None, 0, (1,))

CASES = [(name, kind) for name, bound in BOUNDS.items() for kind in bound.kinds]


@cache
def trials(name, kind, inputs, order):
    """The true distances, some limits, and a row of bounds for each. Most are just above a distance."""
    problem = problem_of(kind, inputs)
    true = problem.truth(order)
    some = np.unique(true)[:: len(np.unique(true)) // 14 + 1]
    limits = [0.0, np.inf, *some * (1 + 2.0**-30), *np.median(true) * np.array([1e-3, 0.5, 0.8, 0.98, 30])]
    return true, limits, np.array([BOUNDS[name].adapter(problem, float(order), limit) for limit in limits])


@pytest.mark.parametrize(("name", "kind"), CASES)
def test_a_bound_is_never_above_the_distance(name, kind):
    """Beyond `topk.SLACK`, that is, which every search allows. A bound that is NaN fails too."""
    faults = []
    for inputs, order in product(INPUTS, BOUNDS[name].orders):
        true, limits, bounds = trials(name, kind, inputs, order)
        for turn, item in np.argwhere(~(bounds <= true * topk.SLACK))[:1]:
            faults.append(
                f"{inputs}, order {order}, limit {limits[turn]}: {bounds[turn, item]} > {true[item]}"
            )
    assert not faults, "\n".join(faults)


def shares(name, kind, inputs, order):
    """The greatest share of each distance that the bound reaches under any limit."""
    true, _, bounds = trials(name, kind, inputs, order)
    return bounds.max(axis=0)[true > 0] / true[true > 0]


@pytest.mark.parametrize("name", BOUNDS)
def test_a_bound_is_not_vacuous(name):
    """It is also within 2% somewhere, or else the test above could not tell that it had grown too large."""
    bound = BOUNDS[name]
    for kind, order in product(bound.kinds, bound.orders):
        assert order > 2 or np.quantile(shares(name, kind, "plain", order), 0.75) >= bound.floor, (
            kind,
            order,
        )
    assert max(shares(name, *trial).max() for trial in product(bound.kinds, INPUTS, bound.orders)) > 0.98


def test_every_stage_of_every_ground_has_a_bound():
    covered = {
        (type(problem_of(kind, "plain").ground), bound.stage)
        for bound in BOUNDS.values()
        for kind in bound.kinds
        if bound.stage
    }
    grounds = set()
    for name in SPACES:
        space = made_up.space(name)
        grounds.add(type(space.metric(space.empty_domain())))
    assert covered == {(ground, stage) for ground in grounds for stage in ground.stages if stage != "solved"}
